package redact_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/redact"
)

func hostileSets(t testing.TB) []*redact.Set {
	sets := []*redact.Set{compile(t, allKinds), redact.Everything()}
	for _, source := range []string{`[a-z]+`, `\d+`, `[\[\]"\\(]`, `^.{3}`, `\S{20}`, `\bpage`, `.$`} {
		sets = append(sets, compile(t, allKinds, patterns(source)))
	}
	return sets
}

// checkProperties returns the value as plain data, redacted.
func checkProperties(t *testing.T, set *redact.Set, value jsontext.Value) jsontext.Value {
	t.Helper()
	for _, method := range []func(jsontext.Value, *redact.Tally) jsontext.Value{set.JSON, set.Result, set.Params} {
		var first, second redact.Tally
		once := method(value, &first)
		twice := method(once, &second)
		switch {
		case value.IsValid() && !once.IsValid():
			t.Fatalf("%s became invalid: %s", value, once)
		case value.IsValid() && string(twice) != string(once):
			t.Fatalf("%s\n once %s\ntwice %s", value, once, twice)
		case (first.Counts() == nil) != (string(once) == string(value)):
			t.Fatalf("%s became %s, but the tally says %q", value, once, first.String())
		}
	}
	return set.JSON(value, nil)
}

var (
	planted = []string{"ana@example.com", "bo@example.com", visa, germanIBAN, awsKey, "API_KEY=hunter2"}
	noise   = strings.Fields(masks.Replace(
		`<E> <P>(2) [masked] [ ] { } , é \n @ 12 page_token name value content type`))
)

func randomText(random *rand.Rand) string {
	words := make([]string, 1+random.IntN(3))
	for i := range words {
		from := [][]string{planted, noise}[random.IntN(2)]
		words[i] = from[random.IntN(len(from))]
	}
	return strings.Join(words, []string{" x ", "\nx\n"}[random.IntN(2)])
}

func randomValue(random *rand.Rand, depth int) jsontext.Value {
	switch choice := random.IntN(6); {
	case depth == 0 || choice == 0:
		return rawjson.String(randomText(random))
	case choice == 1:
		return jsontext.Value(strings.ReplaceAll(string(rawjson.String(randomText(random))), "@", `\u0040`))
	case choice == 2:
		return rawjson.String(string(randomValue(random, depth-1)))
	case choice == 3:
		return rawjson.Array([]jsontext.Value{randomValue(random, depth-1), randomValue(random, depth-1)})
	}
	var object rawjson.Object
	for range 4 {
		object = object.With(randomText(random), randomValue(random, depth-1))
	}
	return object.JSON()
}

func TestNoPlantedValueSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sets := hostileSets(t)
	for i := range 2000 {
		value := randomValue(random, 3)
		redacted := string(checkProperties(t, sets[i%len(sets)], value))
		for _, secret := range []string{"example.com", visa, germanIBAN, awsKey, "hunter2"} {
			if before, _, found := strings.Cut(redacted, secret); found {
				t.Fatalf("value %d: %s survived after %s", i, secret, before[max(0, len(before)-80):])
			}
		}
	}
}

func FuzzRedact(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 20 {
		f.Add(string(randomValue(random, 2)), uint8(i))
	}
	f.Add(blob("text/plain", "ana@example.com"), uint8(0))
	f.Add(sampling, uint8(2))
	sets := hostileSets(f)
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		set := sets[int(choice)%len(sets)]
		checkProperties(t, set, jsontext.Value(text))
		checkProperties(t, set, rawjson.String(text))
		redact.FindMask(jsontext.Value(text))
	})
}
