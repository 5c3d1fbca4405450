package builtin

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

const sessionHeader = "Behalf-Session"

// Session lets one request to one route act as a user. It carries no rights: the route looks those up.
type Session struct {
	connector.Origin
	Route  string
	DryRun bool
}

// Redeem returns the request's session if it was minted for this route, and ends it.
func (c *Connector) Redeem(request *http.Request, route string) (Session, bool) {
	value, minted := c.sessions.LoadAndDelete(request.Header.Get(sessionHeader))
	session, _ := value.(Session)
	return session, minted && session.Route == route
}

// dispatch sends the arguments to the tool's route and returns the status and body of its answer.
func (c *Connector) dispatch(ctx context.Context, session Session, tool *registry.BuiltIn, arguments jsontext.Value) (int, jsontext.Value, error) {
	request, err := newRequest(ctx, tool, arguments)
	if err != nil {
		return 0, nil, err
	}
	session.Route = tool.Route
	token := rand.Text()
	c.sessions.Store(token, session)
	defer c.sessions.Delete(token)
	request.Header.Set(sessionHeader, token)
	response := &recorder{header: http.Header{}, status: http.StatusOK}
	c.API.ServeHTTP(response, request)
	return response.status, response.body.Bytes(), nil
}

// newRequest puts each argument where the route reads it: in the path, or else in a GET's query or another method's body.
func newRequest(ctx context.Context, tool *registry.BuiltIn, arguments jsontext.Value) (*http.Request, error) {
	rest, err := rawjson.ParseObject(arguments)
	if err != nil {
		return nil, err
	}
	method, path := tool.Endpoint()
	path = registry.PathParameter.ReplaceAllStringFunc(path, func(parameter string) string {
		value := rawjson.Plain(rest.Get(parameter[1:]))
		rest = rest.Without(parameter[1:])
		return url.PathEscape(value)
	})
	body := rest.JSON()
	if method == http.MethodGet {
		query := url.Values{}
		for _, member := range rest {
			query.Set(member.Key, rawjson.Plain(member.Value))
		}
		path, body = path+"?"+query.Encode(), nil
	}
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header            { return r.header }
func (r *recorder) WriteHeader(status int)         { r.status = status }
func (r *recorder) Write(data []byte) (int, error) { return r.body.Write(data) }
