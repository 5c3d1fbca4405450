package web_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// A request of a shape that the SDK has accepted skips the SDK. Whatever came before it, it must be answered as the SDK answers it.
func TestAKnownShapeIsAnsweredAsANewOne(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, client := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
	app.Apply("plan: unlimited")
	refs, random, passed := regexp.MustCompile(`(ref\\?":\\?"|/audit/)\w+`), rand.New(rand.NewPCG(11, 0)), 0
	// mostly picks the first choice, which is the sound one.
	mostly := func(choices ...string) string {
		if random.IntN(8) > 0 {
			return choices[0]
		}
		return choices[random.IntN(len(choices))]
	}
	for i := range 200 {
		version, method, tool := []string{Legacy, Modern}[i%2], mostly("tools/call", "tools/list"), mostly("up_echo", "absent", "list_members")
		header := http.Header{"Mcp-Protocol-Version": {mostly(version, Legacy, Modern, "2020-01-01", "2099-01-01")}}
		meta := fmt.Sprintf(`"vendor/call":%d`, i) + mostly("", `,"progressToken":1`, `,"io.modelcontextprotocol/clientInfo":7`)
		if version == Modern {
			meta += fmt.Sprintf(`,%q:%q,%q:%s`, mcp.MetaKeyProtocolVersion, mostly(Modern, Legacy), mcp.MetaKeyClientCapabilities, mostly("{}", "[]"))
			header.Set("Mcp-Method", mostly(method, "ping"))
			header["Mcp-Name"] = strings.Fields(mostly(tool, "other", "", tool+" "+tool, "=?base64?dXBfZWNobw==?="))
		}
		params := `"_meta":` + mostly("{"+meta+"}", "7", "null") + mostly("", `,"cursor":"x"`, `,"requestState":7`)
		if method == "tools/call" {
			params += fmt.Sprintf(`,"name":%q,"arguments":{"n":[9007199254740993,"<é>"]}`, tool)
		}
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":{%s}%s}`, mostly("7", `"a"`), method, params, mostly("", `,"extra":1`))
		send := func(contentType string) string {
			header.Set("Content-Type", contentType)
			before := len(up.Calls())
			answer, err := client.PostContext(t.Context(), body, header)
			Must(t, err)
			passed += len(up.Calls()) - before
			return fmt.Sprintln(answer.Status, len(up.Calls())-before, rawjson.Digest([]byte(refs.ReplaceAllString(answer.Body, "$1"))))
		}
		asNew := send(fmt.Sprintf("application/json; shape=%d", i))
		Equal(t, fmt.Sprint(header, body), send("application/json"), asNew)
	}
	Equal(t, "many ran, and many did not", passed > 100 && passed < 300, true)
}
