package redact_test

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/redact"
)

const (
	visa       = "4111111111111111"
	germanIBAN = "DE89370400440532013000"
	awsKey     = "AKIA" + "IOSFODNN7EXAMPLE"
)

// masks expands the short forms in which the tables write them.
var masks = strings.NewReplacer("<S>", "[redacted:credential]", "<C>", "[redacted:card]", "<I>", "[redacted:iban]",
	"<E>", "[redacted:email]", "<P>", "[redacted:pattern]")

func patterns(sources ...string) (list models.Redaction) {
	for _, source := range sources {
		list = append(list, models.RedactEntry{Pattern: source})
	}
	return list
}

func kinds(names ...models.RedactKind) (list models.Redaction) {
	for _, name := range names {
		list = append(list, models.RedactEntry{Kind: name})
	}
	return list
}

var allKinds = kinds(models.RedactKinds...)

func compile(t testing.TB, lists ...models.Redaction) *redact.Set {
	t.Helper()
	set, err := redact.Compile(lists...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// check takes an empty want for "unchanged", and also redacts twice.
func check(t *testing.T, redact func(string) string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		text = masks.Replace(text)
		if want = masks.Replace(want); want == "" {
			want = text
		}
		if got := redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		} else if again := redact(got); again != got {
			t.Errorf("%s\n  once %s\n twice %s", text, got, again)
		}
	}
}

func checkText(t *testing.T, list models.Redaction, cases map[string]string) {
	t.Helper()
	set := compile(t, list)
	check(t, func(text string) string { return set.Text(text, nil) }, cases)
}

func TestEmail(t *testing.T) {
	checkText(t, kinds(models.RedactEmail), map[string]string{
		"Write to ana@example.com.":                 "Write to <E>.",
		"Ana <ana.b+news@mail.example.co.uk>, bo":   "Ana <<E>>, bo",
		"'o'brien@example.ie'":                      "'<E>'",
		"josé@bücher.example иван@пример.рф":        "<E> <E>",
		"用户@例子.广告":                                  "<E>",
		"请联系ana@example.com获取":                      "请联系<E>获取",
		`"ana b"@example.com`:                       "<E>",
		"12345@163.com,a@b.xn--p1ai":                "<E>,<E>",
		"mailto:ana@example.com?cc=bo@example.com":  "mailto:<E>?cc=<E>",
		"https://example.com/?to=ana%40example.com": "https://example.com/?to=<E>",
		"https://example.com:8443,ana@example.com":  "https://example.com:8443,<E>",
		"ana@example.com:hunter2":                   "<E>:hunter2",
		"/users/ana@example.com.json":               "/users/<E>.json",
		`Got {"to": "x\nana@example.com"}`:          `Got {"to": "x\n<E>"}`,
		`Got "jos\u00e9\u0040example.com\u003e"`:    `Got "<E>\u003e"`,

		"pkg@1.2.3 pkg@1.2.3-beta.rc pkg@latest @scope/pkg @scope/pkg@2.0.0 mod@v1.2.0-rc.x": "",
		"git@github.com:org/repo ssh://git@github.com/org/repo deploy@example.com:/srv":      "",
		"image@2x.png getty@tty1.service @ana.example root@localhost a @ b.com":              "",
		"postgres://app:hunter2@db.example.com/reports":                                      "",
	})
}

func TestIBAN(t *testing.T) {
	checkText(t, kinds(models.RedactIBAN), map[string]string{
		"IBAN:" + germanIBAN + ".":                     "IBAN:<I>.",
		"DE89 3704 0044 0532 0130 00 12 EUR":           "<I> 12 EUR",
		"gb82 west 1234 5698 7654 32":                  "<I>",
		"NO9386011117947, FR1420041010050500013M02606": "<I>, <I>",
		"BE68\u00a05390\u00a00754\u00a07034":           "<I>",
		"DE88370400440532013000":                       "",
		germanIBAN + "0 X" + germanIBAN + " DE89 3704": "",
		"ZZ89370400440532013000":                       "",
	})
}

func TestCards(t *testing.T) {
	checkText(t, kinds(models.RedactCards), map[string]string{
		"Paid with " + visa + " and 5555 5555 5555 4444.":  "Paid with <C> and <C>.",
		"4111111111111112 order_id=" + visa + " " + awsKey: "",
		"https://x.test/cards/" + visa + "/pay":            "https://x.test/cards/<C>/pay",
		"card_" + visa + ".pdf card-" + visa:               "card_<C>.pdf card-<C>",
		"0." + visa + " f" + visa + " " + visa + "f":       "",
		"[1] 4111 1111 1111 1111":                          "[1] <C>",
	})
}

func TestCredentials(t *testing.T) {
	line := strings.Repeat("MIIEvQIBADANBgkq", 4)
	checkText(t, kinds(models.RedactCredentials), map[string]string{
		"key " + awsKey + " card " + visa:                    "key <S> card " + visa,
		"postgres://app:hunter2@db/reports":                  "postgres://app:<S>@db/reports",
		"API_KEY=abc\nREGION=eu\nexport STRIPE_KEY='a b'\n":  "API_KEY=<S>\nREGION=eu\nexport STRIPE_KEY='<S>'\n",
		"db:\n  password: correct horse\n  port: 5432":       "db:\n  password: <S>\n  port: 5432",
		"> Authorization: Bearer abc\r\nCookie: a=b; c=d":    "> Authorization: Bearer <S>\r\nCookie: <S>",
		`Got {"password": "x", "user": "ana"}`:               `Got {"password": "<S>", "user": "ana"}`,
		"run --password hunter2 --no-password file":          "run --password <S> --no-password file",
		"https://example.com/?access_token=abc&page_token=d": "https://example.com/?access_token=<S>&page_token=d",
		"Server=db;Pwd=hunter2;Port=1":                       "Server=db;Pwd=<S>;Port=1",
		"FB_PAGE_TOKEN=a statuspage_token=b":                 "FB_PAGE_TOKEN=<S> statuspage_token=<S>",

		"-----BEGIN PRIVATE KEY-----\n" + line + "\n" + line + "\n-----END PRIVATE KEY-----": "" +
			"-----BEGIN PRIVATE KEY-----\n<S>\n-----END PRIVATE KEY-----",

		"nextPageToken: abc\nNextToken=d max_tokens=5 TOKEN_URL=https://example.com PWD=/srv": "",
		"API_KEY=[masked] password=${PASSWORD} secret: false, if token == nil":                "",
		"arn:aws:secretsmanager:eu:1:secret:name":                                             "",
	})
}

func TestPatterns(t *testing.T) {
	checkText(t, patterns(`EMP-\d{6}`), map[string]string{"EMP-123456, EMP-1": "<P>, EMP-1"})
	checkText(t, patterns(`[a-z]+`), map[string]string{"a [masked] <E>b": "<P> [masked] <E><P>"})
	checkText(t, patterns(`^\d{3}`), map[string]string{"123456789": "<P>456789"})
	checkText(t, patterns(`note: .*`), map[string]string{"note: [masked] more\nnext": "<P>[masked]<P>\nnext"})
	checkText(t, append(patterns(`ana`, `com is \w+`, `x`), allKinds...), map[string]string{
		"ana@example.com is here": "<E>",
		"x" + visa:                "<P><C>",
	})
}

func TestPatternsWithManyMatches(t *testing.T) {
	checkText(t, patterns(`(?i)\bé?a|^b`), map[string]string{
		strings.Repeat("A ba éb ", 40): strings.Repeat("<P> ba éb ", 40),
	})
	checkText(t, patterns(`\d`), map[string]string{strings.Repeat("1", 500) + "é": strings.Repeat("<P>", 500) + "é"})

	got := compile(t, patterns(`a.*b|a`)).Text(strings.Repeat("a ", 20_000), nil)
	if strings.Count(got, "[") > 100 || strings.Contains(got, "a ") {
		t.Errorf("a pattern that reads to the end for every match left %d bytes", len(got))
	}
}

func TestCompileRefuses(t *testing.T) {
	many := make([]string, redact.MaxPatterns+1)
	for i := range many {
		many[i] = strings.Repeat("a", i+1)
	}
	for cause, lists := range map[string][]models.Redaction{
		"not valid RE2":      {patterns(`(`), patterns(`(?<=a)b`)},
		"matches empty text": {patterns(``), patterns(`a*`), patterns(`\b`), patterns(`a|^`), patterns(`(a{0,2})+`)},
		"longer than 500":    {patterns(strings.Repeat("a", redact.MaxPatternLength+1))},
		"repeats too much":   {patterns(`a{1000}b{1000}c{1000}`)},
		"up to 20 patterns":  {patterns(many...)},
		`not "emails"`:       {kinds("emails")},
	} {
		for _, list := range lists {
			if set, err := redact.Compile(list); set != nil || err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%v: got %v, want %s", list, err, cause)
			}
		}
	}
	compile(t, patterns(many[1:]...), patterns(many[:1]...)) // the limit is each list's
	if set := compile(t, nil, models.Redaction{}); set != nil || set.Text(visa, nil) != visa {
		t.Error("no entries must hide nothing")
	}
}

func TestTallyCountsDistinctValues(t *testing.T) {
	var found redact.Tally
	if found.Counts() != nil || found.String() != "" {
		t.Error("an empty tally says something")
	}
	set := compile(t, allKinds)
	set.Text("ana@example.com bo@example.com Ana@Example.com 4111 1111 1111 1111 [redacted:iban]", &found)
	set.JSON([]byte(`{"ana@example.com":`+visa+`}`), &found)
	if got := found.String(); got != "2 email addresses and 1 card number" || found.Counts()["email"] != 2 {
		t.Errorf("got %q, %v", got, found.Counts())
	}
}
