package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The echo server and the proxy are this program, started again.

type echoCommand struct {
	Listen string
	Tools  int
}

func toolName(i int) string { return "echo" + strconv.Itoa(i) }

// Run serves MCP with as little work as it can, since its own cost would flatter every gateway.
func (c *echoCommand) Run(ctx context.Context) error {
	tools := make([]string, c.Tools)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":%q,"description":"Returns the text that it is given, unchanged. This is tool number %d.","annotations":{"readOnlyHint":true},`+
			`"inputSchema":{"type":"object","properties":{"text":{"type":"string","description":"Any text."}},"required":["text"]}}`, toolName(i), i)
	}
	list := `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
	return serve(ctx, c.Listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
			Params struct {
				Arguments struct {
					Text jsontext.Value `json:"text"`
				} `json:"arguments"`
			} `json:"params"`
		}
		answer := `"error":{"code":-32601,"message":"method not found"}`
		switch err := json.UnmarshalRead(r.Body, &request); {
		case err != nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		case request.Method == "tools/call":
			answer = `"result":{"content":[{"type":"text","text":` + string(request.Params.Arguments.Text) + `}]}`
		case request.Method == "tools/list":
			answer = list
		case request.Method == "initialize":
			answer = `"result":{"protocolVersion":"` + protocol + `","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`
		case request.Method == "ping":
			answer = `"result":{}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":`+string(request.ID)+","+answer+"}") // the client checks what arrives
	}))
}

type proxyCommand struct{ To *url.URL }

func (c *proxyCommand) Run(ctx context.Context) error {
	proxy := httputil.NewSingleHostReverseProxy(c.To)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024} // by default it would keep two, and dial for the rest
	return serve(ctx, anyPort, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a long reply can close the request's body while the proxy still reads it, and is cut off.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

func serve(ctx context.Context, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
