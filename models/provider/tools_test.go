package provider

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func TestANameThatStartsWithADigitGoesAndComesBack(t *testing.T) {
	tool := &policy.Tool{Name: "1password_get", Schema: policy.NewSchema(nil)}
	reply, err := readStream(events(`{"tool_calls":[{"function":{"name":"tool-1password_get"}}]}`) + finish)
	if err != nil || reply.Calls[0].Tool != tool.Name {
		t.Fatalf("%+v, %v", reply, err)
	}
	sent := string(newRequest(new(Settings), []Message{reply}, []*policy.Tool{tool}).body())
	if strings.Count(sent, `"name":"tool-1password_get"`) != 2 {
		t.Errorf("sent %s", sent)
	}
}

func TestAnOfferCountsTheBytesThatAreSent(t *testing.T) {
	tool := &policy.Tool{Name: "a", Description: "é\n\"<", Schema: policy.NewSchema(nil)}
	other := &policy.Tool{Name: "b", Schema: tool.Schema}
	body, _ := rawjson.ParseObject(newRequest(new(Settings), nil, []*policy.Tool{tool, other}).body())
	two := len(body.Get("tools"))
	for limit, fits := range map[int]bool{two: true, two - 1: false} {
		settings := &Settings{MaxTools: 2, MaxToolBytes: limit}
		if settings.NewOffer(tool).Add(other) != fits {
			t.Errorf("two tools of %d bytes within %d: want %v", two, limit, fits)
		}
	}
}
