package mcp

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	methodRoots = "roots/list"
	methodPing  = "ping"
	noRoots     = `{"roots":[]}`

	// rootsSettling is how long a server gets to take up its roots. The protocol has no word for when it has.
	rootsSettling = 250 * time.Millisecond
	pingPatience  = 2 * time.Second
)

// rootsResult is the answer to roots/list, or nil if there are no folders.
func rootsResult(folders []string) jsontext.Value {
	if len(folders) == 0 {
		return nil
	}
	var roots []jsontext.Value
	for _, folder := range folders {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
		roots = append(roots, rawjson.Object{
			{Key: "uri", Value: rawjson.String(uri.String())},
			{Key: "name", Value: rawjson.String(filepath.Base(folder))},
		}.JSON())
	}
	return rawjson.Object{{Key: "roots", Value: rawjson.Array(roots)}}.JSON()
}

// awaitRoots keeps the first call from overtaking the roots that a legacy server asks for as it starts.
func (s *stdioTransport) awaitRoots(ctx context.Context, d dialect) {
	if s.roots == nil || d.modern() {
		return
	}
	pinging, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	ping := &request{dialect: d, method: methodPing}
	s.send(pinging, ping) // by its answer, the server has asked
	if s.rootsAsked.Load() {
		s.send(pinging, ping) // and by this one, it has read the roots
		sleep(ctx, rootsSettling)
	}
}

// sendWithRoots answers a modern server's requests for roots, so that no caller can name other folders to it.
func (s *stdioTransport) sendWithRoots(ctx context.Context, r *request) (reply, *failure) {
	retry := *r
	retry.hasRoots = true
	params, err := rawjson.ParseObject(slices.Concat([]byte("{"), r.params, []byte("}")))
	if err != nil {
		return s.sendOnce(ctx, &retry)
	}
	if responses := params.Object("inputResponses"); len(responses) > 0 {
		params = params.With("inputResponses", replaceRoots(responses, s.roots).JSON())
		retry.params = members(params)
	}
	if kept, ok := readRootsState(params.Text("requestState")); ok {
		retry.params = members(kept.addTo(params, params.Object("inputResponses"), s.roots))
	}
	for range maxRounds {
		answer, f := s.sendOnce(ctx, &retry)
		if f != nil {
			return reply{}, f
		}
		kept, others := splitRoots(answer.result)
		switch {
		case len(kept.Keys) == 0:
			return answer, nil
		case len(others) > 0:
			result, _ := rawjson.ParseObject(answer.result) // splitRoots has read it
			answer.parsed = result.With("inputRequests", others.JSON()).With("requestState", kept.encode())
			answer.result = answer.parsed.JSON()
			return answer, nil
		}
		retry.params = members(kept.addTo(params, nil, s.roots))
	}
	return reply{}, &failure{summary: "the upstream kept asking for its roots"}
}

// replaceRoots puts the connection's roots in place of any that a caller sent unasked.
func replaceRoots(responses rawjson.Object, roots jsontext.Value) rawjson.Object {
	for i, member := range responses {
		response, _ := rawjson.ParseObject(member.Value) // anything else names no roots
		if slices.ContainsFunc(response, func(field rawjson.Member) bool { return strings.EqualFold(field.Key, "roots") }) {
			responses[i].Value = roots
		}
	}
	return responses
}

func members(object rawjson.Object) []byte {
	text := oneLine(object.JSON())
	return text[1 : len(text)-1]
}

// rootsState is the part of a round that the gateway answers. While the caller answers the rest, it stands in for
// the server's own requestState.
type rootsState struct {
	Keys  []string       `json:"keys"`
	State jsontext.Value `json:"state,omitzero"`
}

const rootsStatePrefix = "behalf-roots:"

// splitRoots divides what a result asks for.
func splitRoots(result jsontext.Value) (kept rootsState, others rawjson.Object) {
	asked, _ := askedFor(result) // the caller reports what is malformed
	if asked == nil {
		return kept, nil
	}
	kept.State = asked.State
	requests, _ := rawjson.ParseObject(asked.Requests) // a round may carry only state
	for _, member := range requests {
		if question, _ := rawjson.ParseObject(member.Value); question.Text("method") == methodRoots {
			kept.Keys = append(kept.Keys, member.Key)
		} else {
			others = append(others, member)
		}
	}
	return kept, others
}

func (s rootsState) encode() jsontext.Value {
	text, _ := json.Marshal(s, lenient) // its parts were read with the same options
	return rawjson.String(rootsStatePrefix + string(text))
}

func readRootsState(state string) (kept rootsState, ok bool) {
	text, ok := strings.CutPrefix(state, rootsStatePrefix)
	return kept, ok && json.Unmarshal([]byte(text), &kept, lenient) == nil
}

// addTo returns the params of a retry, with the server's own state, the caller's responses and the roots.
func (s rootsState) addTo(params, responses rawjson.Object, roots jsontext.Value) rawjson.Object {
	for _, key := range s.Keys {
		responses = responses.With(key, roots)
	}
	params = params.Without("requestState").With("inputResponses", responses.JSON())
	if s.State != nil {
		params = params.With("requestState", s.State)
	}
	return params
}
