package site

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

const (
	maxBody = 64 << 10
	// patience is how long a request waits for its turn.
	patience = 5 * time.Second
	leaveKey = "leave the turn"
)

// Door stands before every route of every site, so that strangers cannot starve members. It bounds each
// machine's requests, and lets only a few be worked on at once. Nobody holds a turn while sending or receiving.
func Door(perMinute int) echo.MiddlewareFunc {
	requests, turns := ratelimit.New(perMinute, time.Minute), make(chan struct{}, max(2, runtime.GOMAXPROCS(0)/2))
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if wait := requests.Take(ratelimit.Machine(c.RealIP()), time.Now()); wait > 0 {
				return turnAway(c, http.StatusTooManyRequests, wait, fmt.Sprintf("Your network is over the limit of %d requests a minute. Wait, then try again.", perMinute))
			}
			body, err := io.ReadAll(http.MaxBytesReader(c.Response(), c.Request().Body, maxBody))
			if err != nil {
				return turnAway(c, http.StatusRequestEntityTooLarge, 0, fmt.Sprintf("The request was cut off, or is larger than the limit of %s.", models.ByteSize(maxBody)))
			}
			c.Request().Body = io.NopCloser(bytes.NewReader(body))
			select {
			case turns <- struct{}{}:
				return inTurn(c, sync.OnceFunc(func() { <-turns }), next)
			case <-time.After(patience):
				return turnAway(c, http.StatusServiceUnavailable, patience, "The site is busy. Wait, then try again.")
			}
		}
	}
}

func inTurn(c echo.Context, leave func(), next echo.HandlerFunc) error {
	defer leave()
	response := c.Response()
	held := &heldResponse{to: response.Writer, status: http.StatusOK}
	response.Writer = held
	defer func() { response.Writer = held.to }()
	c.Set(leaveKey, leave)
	if err := next(c); err != nil {
		c.Error(err)
	}
	leave()
	held.to.WriteHeader(held.status)
	_, _ = held.WriteTo(held.to) // the visitor may have left
	return nil
}

// leaveTurn is for a request that now only waits for another system.
func (v *Visit) leaveTurn() { v.Get(leaveKey).(func())() }

type heldResponse struct {
	bytes.Buffer
	to     http.ResponseWriter
	status int
}

func (h *heldResponse) Header() http.Header    { return h.to.Header() }
func (h *heldResponse) WriteHeader(status int) { h.status = status }
func (h *heldResponse) Flush()                 {}

func turnAway(c echo.Context, status int, wait time.Duration, message string) error {
	code := policy.CodeInvalidRequest
	if wait > 0 {
		code = policy.CodeRateLimited
		c.Response().Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	if strings.Contains(c.Request().Header.Get("Accept"), "text/html") {
		return echo.NewHTTPError(status, message)
	}
	return c.JSON(status, guard.Failure{Code: code, Message: message})
}
