# Untested: this image has never been built. See operating.md.
# From the root of a clone: docker build -f docs/Dockerfile -t behalf .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /behalf ./cmd/behalf

# Add whatever your connections' commands need, such as Node.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home behalf && install -d -o behalf -m 700 /data
COPY --from=build /behalf /usr/local/bin/behalf
USER 10001
ENV BEHALF_DATA=/data BEHALF_LISTEN=0.0.0.0:8080
# The second holds local servers' own folders.
VOLUME /data /home/behalf
EXPOSE 8080
# tini reaps what connections' processes leave behind.
ENTRYPOINT ["tini", "--", "behalf"]
CMD ["serve"]
