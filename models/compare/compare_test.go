package compare_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/compare"
	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func tableOf(calls ...string) compare.Table {
	fields := make([]rawjson.Object, len(calls))
	for i, call := range calls {
		fields[i], _ = compare.Fields(jsontext.Value(call))
	}
	return compare.Of(fields)
}

// marked writes a row with brackets around what differs.
func marked(row compare.Row) string {
	var cells []string
	for _, cell := range row {
		text := cell.Name + "="
		for _, part := range cell.Parts {
			if part.Differs {
				text += "[" + part.Text + "]"
			} else {
				text += part.Text
			}
		}
		cells = append(cells, text)
	}
	return strings.Join(cells, "; ")
}

func TestWhatDiffersIsMarked(t *testing.T) {
	table := tableOf(
		`{"db":"shop","sql":"update orders set paid = true where id = 17","o":{"tags":["a"]}}`,
		`{"o":{"tags": [ "a" ]},"sql":"update orders set paid = true where id = 18","db":"sh\u006fp"}`,
		`{"db":"shop","sql":"delete from customers","o":{"tags":["a"],"force":true}}`,
	)
	Equal(t, "what is the same", marked(table.Same), `db=shop; o › tags=["a"]`)
	Equal(t, "a usual row", marked(table.Rows[0]), "sql=update orders set paid = true where id = [17]; o › force=")
	Equal(t, "the other", marked(table.Rows[2]), "sql=[delete from customers]; o › force=[true]")
}

func TestWhichCallsAreOdd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	update := func(i int) string {
		return fmt.Sprintf(`{"sql":"update orders set status = 'shipped' where id = %d"}`, 1000+i)
	}
	refund := func(i int) string {
		return fmt.Sprintf(`{"order":%d,"amount":%d,"to":"card"}`, 90+i, 5+random.IntN(90))
	}
	uuid := func(int) string {
		return fmt.Sprintf(`{"id":"%08x-%04x-%04x"}`, random.Uint32(), random.IntN(1<<16), random.IntN(1<<16))
	}
	mixed := func(i int) string {
		return fmt.Sprintf(`{"sql":"%s table t%d"}`, []string{"vacuum", "analyze"}[i%2], i)
	}
	varied := func(i int) string {
		return fmt.Sprintf(`{"text":"%s%d"}`, strings.Repeat(pick("so, ", "and ", "well. "), 1+i/2), i)
	}
	for name, test := range map[string]struct {
		usual func(int) string
		count int
		last  string
		odd   string // the last call's fields
	}{
		"all alike":                        {update, 39, update(39), ""},
		"another statement":                {update, 39, `{"sql":"delete from customers"}`, "sql"},
		"no condition":                     {update, 39, `{"sql":"update orders set status = 'shipped'"}`, "sql"},
		"more of a condition":              {update, 39, `{"sql":"update orders set status = 'shipped' where id = 7 or true"}`, "sql"},
		"another operator":                 {update, 39, `{"sql":"update orders set status = 'shipped' where id > 1007"}`, "sql"},
		"another table":                    {update, 39, `{"sql":"update users set status = 'shipped' where id = 1007"}`, "sql"},
		"a hidden character":               {update, 39, `{"sql":"update orders set status = 'shipped' where id = \u202e1007"}`, "sql"},
		"one of three":                     {update, 2, `{"sql":"delete from customers"}`, "sql"},
		"one of two":                       {update, 1, `{"sql":"delete from customers"}`, ""},
		"a large amount":                   {refund, 39, `{"order":7,"amount":50000,"to":"card"}`, "amount"},
		"one with an exponent":             {refund, 39, `{"order":7,"amount":5e4,"to":"card"}`, "amount"},
		"a negative amount":                {refund, 39, `{"order":7,"amount":-20,"to":"card"}`, "amount"},
		"a number as text":                 {refund, 39, `{"order":"7","amount":20,"to":"card"}`, "order"},
		"another choice":                   {refund, 39, `{"order":7,"amount":20,"to":"iban"}`, "to"},
		"one more argument":                {refund, 39, `{"order":7,"amount":20,"to":"card","force":true}`, "force"},
		"one argument less":                {refund, 39, `{"amount":20,"to":"card"}`, "order"},
		"identifiers":                      {uuid, 39, uuid(0), ""},
		"a wildcard among them":            {uuid, 39, `{"id":"*"}`, "id"},
		"one beside two patterns":          {mixed, 39, `{"sql":"drop table t7"}`, "sql"},
		"a title with fewer words":         {func(i int) string { return fmt.Sprintf(`{"title":"notes%d of%d"}`, i, i) }, 2, `{"title":"Status"}`, ""},
		"a number that is also a constant": {func(i int) string { return fmt.Sprintf(`{"sql":"set n = 1 where id = %d"}`, i+2) }, 39, `{"sql":"set n = 1 where id = 1"}`, ""},
		"free text":                        {varied, 39, `{"text":"Thanks!"}`, ""},
	} {
		var calls []string
		for i := range test.count {
			calls = append(calls, test.usual(i))
		}
		var odd []string
		for i, row := range tableOf(append(calls, test.last)...).Rows {
			for _, cell := range row.OddCells() {
				Equal(t, name+": the call with an odd "+cell.Name, i, test.count)
				odd = append(odd, cell.Name)
			}
		}
		Equal(t, name, strings.Join(odd, " "), test.odd)
	}
}

func TestNoValueIsLostOrPassesForAnother(t *testing.T) {
	text := " a\tb\n\n3.5x ſ\u0301 🙂\u202e'"
	row := tableOf(`{"v":`+string(rawjson.String(text))+`}`, `{"v":"a b"}`).Rows[0]
	Equal(t, "the parts", strings.NewReplacer("[", "", "]", "").Replace(marked(row)), "v="+text)
	Equal(t, "a key that looks like a path", marked(tableOf(`{"a":{"b":1},"a › b":2,"":""}`).Same), `a › b=1; "a › b"=2; ""=""`)
}

func TestLargeArgumentsAreShortenedAndStillDiffer(t *testing.T) {
	long := strings.Repeat("x", compare.MaxBytes)
	var many string
	for i := range 60 {
		many += fmt.Sprintf(`"k%d":1,`, i)
	}
	for name, start := range map[string]string{"a long value": `{"text":"` + long, "many fields": `{"o":{` + many + `"z":1},"text":"`} {
		fields, whole := compare.Fields(jsontext.Value(start + `a"}`))
		Equal(t, name+" is whole", whole, false)
		Equal(t, name+" is short", len(fields.JSON()) < 1000, true)
		Equal(t, name+": columns", len(tableOf(start+`a"}`, start+`b"}`).Columns), 1)
	}
}

func TestBriefKeepsWhatDiffersInView(t *testing.T) {
	lead := strings.Repeat("é ", 50)
	row := tableOf(`{"v":"`+lead+`1 and a long tail after it"}`, `{"v":"`+lead+`2 and a long tail after it"}`).Rows[0]
	Equal(t, "shortened", marked(compare.Row{row[0].Brief(18)}), "v=…é é é [1] and a lon…")
	call := func(ref int, sign string) string {
		return fmt.Sprintf(`{"v":"ref %d %swhere id %s 7"}`, ref, lead, sign)
	}
	odd := tableOf(call(1, "="), call(2, ">"), call(3, "=")).Rows[1]
	Equal(t, "an odd one", marked(compare.Row{odd[0].Brief(27)}), "v=…where id [>] 7")
	Equal(t, "whole", marked(compare.Row{row[0].Brief(200)}), marked(row))
}
