package rawjson

import (
	"fmt"
	"testing"
)

func TestATwinIsFoundAmongAnyNumberOfKeys(t *testing.T) {
	var keys Keys
	for i := range 2 * maxSpelledKeys {
		if err := keys.Add(fmt.Sprint("k", i)); err != nil {
			t.Fatal(err)
		}
	}
	for _, twin := range []string{"K0", "k500", "K500", "k1999", "K1999"} {
		if keys.Add(twin) == nil {
			t.Errorf("%s was accepted", twin)
		}
	}
}
