package secrets

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// plainMask gives each secret a pass of its own, and hashes wherever its tail stands.
func plainMask(m Masker, text []byte, mark func(length int) string) []byte {
	for _, f := range m {
		var out []byte
		for len(text) > 0 {
			start := text[:min(len(text), f.Length)]
			if bytes.HasSuffix(start, f.Tail) && sha256.Sum256(start) == f.Sum {
				out, text = append(out, mark(f.Length)...), text[f.Length:]
			} else {
				out, text = append(out, text[0]), text[1:]
			}
		}
		text = out
	}
	return text
}

func usualMark(int) string    { return Masked }
func stars(length int) string { return strings.Repeat("*", length) }

// Few letters, among them the marks', make secrets that overlap, share their tails, and appear once another is masked.
func randomWords(random *rand.Rand, count, least, most int) (words []string) {
	parts := []string{"a", "b", "ab", "-", "---", "\n", `"`, " ", "é", "[mas", "ked]", "]", "[", "***"}
	for range count {
		word := ""
		for length := least + random.IntN(most-least); len(word) < length; {
			word += parts[random.IntN(len(parts))]
		}
		words = append(words, word)
	}
	return words
}

func TestTheSieveMasksWhatAPassForEachSecretDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 1500 {
		secrets := randomWords(random, 1+random.IntN(12), MinMaskedLength, 8+random.IntN(30))
		masker := NewMasker(secrets...).With(LiteralMasker(secrets[:random.IntN(2)]...))
		for i := range masker {
			if random.IntN(5) == 0 {
				masker[i].Sample = 0 // as an earlier release stored it
			}
		}
		masker = masker.With(NewMasker("ked]ab", "ab[mas", "***ab-"))
		pieces := slices.Concat(secrets, randomWords(random, 6, 1, 9), []string{"ab", "ab-"})
		var text []byte
		for range random.IntN(25) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		want := plainMask(masker, text, usualMark)
		for _, size := range []int{0, 1 << 20} { // without the index, and with it
			got := newSieve(masker, size).mask(text)
			if got == nil {
				got = text
			}
			file := bytes.Clone(text)
			newSieve(masker, size).overwrite(file)
			if !bytes.Equal(got, want) || !bytes.Equal(file, plainMask(masker, text, stars)) {
				t.Fatalf("%q mask %q\nas %q and %q,\nnot %q", secrets, text, got, file, want)
			}
		}
	}
}

func TestASecondMaskerMissesNothingForTheFirst(t *testing.T) {
	filler := strings.Repeat("line\n", worthRemembering)
	first := NewMasker("first-secret", "ked] and so")
	second := first.With(NewMasker("the second secret"))
	for text, want := range map[string]string{
		"nothing":                  "nothing",
		"first-secret":             Masked,
		"the second secret":        Masked,
		"the second secret and so": "[mas" + Masked,
	} {
		value := rawjson.String(filler + text)
		masked, searched := first.Search(value)
		for _, next := range [][]byte{value, masked} {
			if got := rawjson.Plain(second.JSONAfter(searched, next))[len(filler):]; got != want {
				t.Errorf("%q is masked as %q", text, got)
			}
		}
		if got := second.JSONAfter(searched, rawjson.String("first-secret")); rawjson.Plain(got) != Masked {
			t.Errorf("another value is masked as %s", got)
		}
	}
}

func TestStoredFingerprintsKeepWorking(t *testing.T) {
	const secret = "stored-secret-value-of-some-length"
	sum := sha256.Sum256([]byte(secret))
	for _, sample := range []string{``, `"sample":3441649367,`} {
		var stored Masker
		text := `[{"length":34,"tail":"Z3Ro",` + sample + `"sum":` + string(rawjson.Must(sum)) + `}]`
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			t.Fatal(err)
		}
		if got := stored.Text("a " + secret); got != "a "+Masked || !stored.Same(NewMasker(secret)) {
			t.Errorf("%s masks it as %q", text, got)
		}
		if stored.Same(NewMasker(secret + "2")) {
			t.Errorf("%s is taken for another secret's", text)
		}
	}
}

// plainKnown tries every prefix at every place.
func plainKnown(text []byte) (spans []span) {
	all := slices.Concat(finders[:]...)
	for at := 0; at < len(text); at++ {
		found := findPrefixed(text, at, all)
		if isDigit(text[at]) {
			end := runEnd(text, at, isDigit)
			found, at = findCard(text, span{at, end}, standsAlone), end-1
		}
		if found.end > 0 {
			spans, at = append(spans, found), found.end-1
		}
	}
	return spans
}

func TestKnownFormatsAreFoundWhereverTheyStart(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	pieces := slices.Concat(knownWords(), disguises, []string{
		"4111111111111111", "3782 822463 10005", "2221000000000009", "30569309025904", "eyJa.eyJb.c", "://u:pass@h", "7",
	})
	bodies := []string{
		"", " ", strings.Repeat("A1", 8) + " ", strings.Repeat("aB3d", 10) + " ",
		strings.Repeat("aB3d", 14),
	}
	found := 0
	for range 20_000 {
		text := []byte("       "[:random.IntN(7)])
		for range random.IntN(4) {
			text = append(text, pieces[random.IntN(len(pieces))]+bodies[random.IntN(len(bodies))]...)
		}
		want := plainKnown(text)
		found += len(want)
		isDisguised := slices.ContainsFunc(disguises, func(d string) bool { return bytes.Contains(text, []byte(d)) })
		got := slices.Collect(knownSpans(text))
		if !slices.Equal(got, want) || mayHoldKnown(text) != (isDisguised || want != nil) {
			t.Fatalf("%q has %v, not %v", text, want, got)
		}
	}
	if found < 1000 {
		t.Errorf("the texts held only %d", found)
	}
}

func BenchmarkMaskHostileText(b *testing.B) {
	random := rand.New(rand.NewPCG(4, 4))
	secrets := []string{"-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("MIIEvQ", 280) + "\n-----END PRIVATE KEY-----"}
	for length := range 200 {
		secrets = append(secrets, randomWords(random, 1, 20+length, 21+length)[0]+"xyz")
	}
	masker := NewMasker(secrets...)
	for name, piece := range map[string]string{"dashes": "-", "starts": secrets[0][:40], "a shared tail": "xyz"} {
		value := rawjson.String(strings.Repeat(piece, (1<<20)/len(piece)))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				masker.JSON(value)
			}
		})
	}
}
