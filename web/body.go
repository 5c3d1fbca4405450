package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

// slowestUpload, in bytes a second, is the pace at which a body earns the time that it takes.
const slowestUpload = 128 << 10

// bodyDeadline ends a request whose body stalls or trickles. Once the body is in, its answer may take any time.
func (a *App) bodyDeadline(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if request := c.Request(); request.ContentLength != 0 {
			control := http.NewResponseController(c.Response())
			body := &timedBody{ReadCloser: request.Body, control: control, left: a.config.Limits.BodyTimeout}
			body.setDeadline() // the server reads a body that the handler leaves
			timed := *request  // and it looks at the type of its own
			timed.Body = body
			c.SetRequest(&timed)
		}
		return next(c)
	}
}

// timedBody counts only the time that is spent waiting for the client.
type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
	left    time.Duration
	// ended keeps a deadline off the read with which the server then watches for a hang-up: it would cancel the request.
	ended bool
}

func (b *timedBody) setDeadline() {
	_ = b.control.SetReadDeadline(time.Now().Add(b.left)) // a request made in process has no connection
}

func (b *timedBody) Read(into []byte) (int, error) {
	if b.ended {
		return b.ReadCloser.Read(into)
	}
	b.setDeadline()
	start := time.Now()
	count, err := b.ReadCloser.Read(into)
	b.left += time.Duration(count)*time.Second/slowestUpload - time.Since(start)
	b.ended = err != nil
	if err == io.EOF {
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return count, err
}

// largeBodiesAtOnce is how many large forms and /api requests one signed-in user may have in memory.
const largeBodiesAtOnce = 4

// shareBodies makes a signed-in user's further large requests wait. Anyone else's are refused before they are read.
func (a *App) shareBodies(pages *dashboard.Services) echo.MiddlewareFunc {
	shares := ratelimit.NewShares(largeBodiesAtOnce)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			size, userID := c.Request().ContentLength, pages.SessionUser(c)
			if isSmall := size >= 0 && size <= maxPublicForm; isSmall || userID == "" {
				return next(c)
			}
			patience, cancel := context.WithTimeout(c.Request().Context(), a.config.Limits.BodyTimeout)
			defer cancel()
			release, err := shares.Take(patience, userID, 1)
			if err != nil {
				return echo.NewHTTPError(http.StatusTooManyRequests, "you have too many large requests running: send this one again when they have ended")
			}
			defer release()
			return next(c)
		}
	}
}
