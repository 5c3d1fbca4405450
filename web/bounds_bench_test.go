package web_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// How many times its own size an input may cost.
const (
	maxMemoryFactor = 20
	// A document is held as a tree, and one in YAML also as its parser's.
	maxJSONFactor = 25
	maxYAMLFactor = 55
)

// heldMemory is what the Go runtime has from the system, garbage included.
func heldMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// memoryGrowth is the most by which heldMemory grows while work runs.
func memoryGrowth(work func()) int64 {
	debug.FreeOSMemory()
	debug.FreeOSMemory() // pools are emptied by the second collection
	before := heldMemory()
	peak := before
	var done atomic.Bool
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for !done.Load() {
			peak = max(peak, heldMemory())
			time.Sleep(time.Millisecond)
		}
	})
	work()
	done.Store(true)
	sampling.Wait()
	return max(peak, heldMemory()) - before
}

// measureMemory reports the worst round of work on an input of this size, and fails past the factor.
func measureMemory(b *testing.B, size int, maxFactor float64, work func()) {
	var worst int64
	for b.Loop() {
		worst = max(worst, memoryGrowth(work))
	}
	factor := float64(worst) / float64(size)
	b.ReportMetric(float64(worst)/1e6, "peak-MB")
	b.ReportMetric(factor, "x-size")
	if factor > maxFactor {
		b.Errorf("%.1f MB cost %.0f MB, which is %.0f times as much", float64(size)/1e6, float64(worst)/1e6, factor)
	}
}

// filled joins items with commas up to about size bytes. In an item, # stands for a serial number.
func filled(size int, item string) string {
	var text strings.Builder
	for i := int64(0); text.Len() < size; i++ {
		text.WriteString(strings.ReplaceAll(item, "#", strconv.FormatInt(i, 36)) + ",")
	}
	return strings.TrimSuffix(text.String(), ",")
}

// jsonInStrings nests JSON inside strings. A \u escape grows by a level with each, where \\ would double.
func jsonInStrings(levels, size int) string {
	escape := strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`)
	text := `["#"]`
	for range levels {
		text = `["` + escape.Replace(text) + `"]`
	}
	return strings.Replace(text, "#", strings.Repeat("x", size-len(text)), 1)
}

// BenchmarkRequestMemory sends /mcp requests of nearly the largest size, in the shapes that cost most.
func BenchmarkRequestMemory(b *testing.B) {
	const size = 4_000_000
	app := New(b)
	app.ConnectStdio("up", upstreamtest.Options{Result: `{"content":[]}`, Tools: []string{
		readTool("any", `{"type":"object"}`),
		readTool("parked", `{"type":"object"}`),
		readTool("ruled", `{"type":"object"}`),
		readTool("texts", `{"type":"object","properties":{"v":{"items":{"type":"string"}}}}`),
		readTool("numbers", `{"type":"object","properties":{"v":{"items":{"type":"integer"}}}}`),
		readTool("rows", `{"type":"object","properties":{"v":{"items":{"required":["a"],"additionalProperties":{"type":"integer"}}}}}`),
		readTool("unique", `{"type":"object","properties":{"v":{"uniqueItems":true}}}`),
		readTool("closed", `{"type":"object","additionalProperties":false}`),
		readTool("tree", `{"type":"object","properties":{"v":{"$ref":"#/$defs/n"}},
			"$defs":{"n":{"anyOf":[{"type":"integer"},{"type":"array","items":{"$ref":"#/$defs/n"}}]}}}`),
		readTool("email", `{"type":"object","properties":{"v":{"pattern":"^(?!\\.)([a-z]\\.)+@$"}}}`),
	}})
	app.Apply(`rules:
  - {name: sized, when: 'tool.name == "up_ruled" && size(args.v) > 0', then: deny}
  - {name: parks, when: 'tool.name == "up_parked"', then: approve}`)
	client := app.Client("editor")
	call := func(tool, arguments string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up_` + tool + `","arguments":` + arguments + `}}`
	}
	list := func(item string) string { return `{"v":[` + filled(size, item) + `]}` }
	keys := func() string { return `{` + filled(size, `"#":0`) + `}` }
	nested := strings.Repeat("[", 55) + "0" + strings.Repeat("]", 55)
	for _, shape := range []struct {
		name, want string
		body       func() string
	}{
		{"one-string", "ok", func() string { return call("any", `{"v":"`+strings.Repeat("x", size)+`"}`) }},
		{"wrong-items", "invalid_arguments", func() string { return call("texts", list("0")) }},
		{"tiny-items", "ok", func() string { return call("numbers", list("0")) }},
		{"tiny-objects", "ok", func() string { return call("rows", list(`{"a":1}`)) }},
		{"unique-items", "ok", func() string { return call("unique", list(`"#"`)) }},
		{"many-keys", "ok", func() string { return call("any", keys()) }},
		{"unknown-keys", "invalid_arguments", func() string { return call("closed", keys()) }},
		{"deep-lists", "ok", func() string { return call("any", list(nested)) }},
		{"deep-wrong-lists", "invalid_arguments", func() string { return call("tree", list(strings.Replace(nested, "0", `""`, 1))) }},
		{"backtracking", "invalid_arguments", func() string { return call("email", `{"v":"`+strings.Repeat("a.", size/2)+`"}`) }},
		{"rule-on-items", "denied_by_rule", func() string { return call("ruled", list("0")) }},
		{"rule-on-keys", "denied_by_rule", func() string { return call("ruled", `{"v":`+keys()+`}`) }},
		{"parked-items", "awaiting_user_approval", func() string { return call("parked", list("0")) }},
		{"parked-keys", "awaiting_user_approval", func() string { return call("parked", keys()) }},
		{"json-in-strings", "ok", func() string { return call("any", `{"v":`+jsonInStrings(500, size)+`}`) }},
		{"batch", "invalid_request", func() string { return `[` + filled(size, "0") + `]` }},
		{"envelope-keys", "invalid_request", func() string { return `{` + filled(size, `"":0`) + `}` }},
		{"meta-objects", "invalid_request", func() string { return call("any", `{},"_meta":`+list(`{"a":1}`)) }},
		{"meta-string", "ok", func() string {
			return call("any", `{},"more":1,"_meta":{"v":`+string(rawjson.String(strings.Repeat("x", size)))+`}`)
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			body := shape.body()
			var code string
			measureMemory(b, len(body), maxMemoryFactor, func() { code = client.Post(body).Code() })
			Equal(b, "the answer", code, shape.want)
		})
	}
}

// BenchmarkDocumentMemory reads OpenAPI documents of 3 MB: some too dense to be read, and the densest that are not.
func BenchmarkDocumentMemory(b *testing.B) {
	const size = 3_000_000
	const yamlHead = "openapi: 3.0.0\npaths: {/a: {get: {}}}\nx-list:\n"
	const jsonHead = `{"openapi":"3.0.0","paths":{"/a":{"get":{}}},"x-list":[`
	app := New(b)
	lines := func(line string) string { return yamlHead + strings.Repeat(line, size/len(line)) }
	for _, shape := range []struct {
		name     string
		read     bool
		factor   float64
		document func() string
	}{
		{"yaml-list", false, maxMemoryFactor, func() string { return lines("- 0\n") }},
		{"yaml-flow-list", false, maxMemoryFactor, func() string { return yamlHead + " [" + filled(size, "0") + "]" }},
		{"yaml-words", true, maxYAMLFactor, func() string { return lines("- abcde\n") }},
		{"yaml-wide", true, maxYAMLFactor, func() string { return yamlHead + " " + strings.ReplaceAll(filled(size, "key#: abcde"), ",", "\n ") }},
		{"json-list", false, maxMemoryFactor, func() string { return jsonHead + filled(size, "0") + "]}" }},
		{"json-objects", true, maxJSONFactor, func() string { return jsonHead + filled(size, `{"a":"abcdef"}`) + "]}" }},
		{"json-nested", true, maxJSONFactor, func() string {
			return jsonHead + filled(size, strings.Repeat(`{"abc":`, 50)+"0"+strings.Repeat("}", 50)) + "]}"
		}},
		{"json-wide", true, maxJSONFactor, func() string { return jsonHead + "{" + filled(size, `"#":0`) + "}]}" }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			document := shape.document()
			var err error
			measureMemory(b, len(document), shape.factor, func() { _, err = app.Guard.Connections.ReadDocument(strings.NewReader(document)) })
			Equal(b, fmt.Sprint("read, with the error ", err), err == nil, shape.read)
		})
	}
}

// BenchmarkChangesUnderLoad bans ten of 5,000 members in a row, while others call without a pause.
func BenchmarkChangesUnderLoad(b *testing.B) {
	// Each caller keeps its connection, as a real client does.
	transport := http.DefaultTransport.(*http.Transport)
	transport.MaxIdleConns = 0
	transport.MaxIdleConnsPerHost = 400
	for _, callers := range []int{200, 400} {
		b.Run(strconv.Itoa(callers), func(b *testing.B) {
			app := New(b)
			app.Apply("plan: unlimited")
			crowd(app, 5000, 100)
			clients := make([]*Client, callers)
			for i := range clients {
				clients[i] = app.Client(fmt.Sprint("member", 2*i)) // some odd ones do not delegate whoami
			}
			steady := slowestCall(b, clients, func() { time.Sleep(time.Second) })
			var slowest time.Duration
			banned := 2 * callers
			for b.Loop() {
				slowest = max(slowest, slowestCall(b, clients, func() {
					for range 10 {
						app.Ban(fmt.Sprint("member", banned))
						banned++
						time.Sleep(50 * time.Millisecond) // so that each change retires a snapshot of its own
					}
				}))
			}
			b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
			b.ReportMetric(float64(steady.Milliseconds()), "without-changes-ms")
			if slowest >= time.Second {
				b.Errorf("a call took %s, and without changes %s", slowest, steady)
			}
		})
	}
}

// slowestCall keeps every client calling while change runs. No call may fail.
func slowestCall(b *testing.B, clients []*Client, change func()) time.Duration {
	slowest := make([]time.Duration, len(clients))
	var done atomic.Bool
	var failed atomic.Int64
	var example sync.Once
	var warm, calling sync.WaitGroup
	warm.Add(len(clients))
	for i, client := range clients {
		calling.Go(func() {
			_, _ = client.CallContext(context.Background(), "whoami", `{}`) // the calls that count are checked
			warm.Done()
			for !done.Load() {
				start := time.Now()
				if answer, err := client.CallContext(context.Background(), "whoami", `{}`); err != nil || answer.Code() != "ok" {
					failed.Add(1)
					example.Do(func() { b.Log("a call failed:", answer.Code(), err) })
				}
				slowest[i] = max(slowest[i], time.Since(start))
			}
		})
	}
	warm.Wait()
	change()
	done.Store(true)
	calling.Wait()
	if failed.Load() > 0 {
		b.Errorf("%d calls failed", failed.Load())
	}
	return slices.Max(slowest)
}
