package secrets

import (
	"slices"
	"strings"
	"testing"
)

const random = "q7Zk2Xw9Lp4Rt8Vb3Nm6"

func TestCredentialsInValues(t *testing.T) {
	for _, example := range []string{
		"AWS_REGION us-east-1", "STAGE production", "BASE_URL https://api.example.com/v1/projects", "X-Base-Url https://abcdefghijklmnopqrstuvwxyz.example.com",
		"GOOGLE_APPLICATION_CREDENTIALS /etc/gcp/key.json", "GOOGLE_APPLICATION_CREDENTIALS key.json", `SSH_KEY C:\keys\id`,
		"PATH /nix/store/0c0a9d8f7e6b5a4c3d2e1f0a9b8c7d6e-node/bin:/usr/bin", "PWD /srv", "TOKEN_URL https://id.example.com/token",
		"AUTH_MODE interactive", "AUTH disabled", "MAX_TOKENS 100000", "JIRA_PROJECT_KEY PLATFORM", "KEYBOARD qwertz", "AUTHOR Ana Example",
		"MODEL claude-3-5-sonnet-20241022", "CLUSTER us-east-1a-k8s-v2-app01-db02", "HANDLER getUserAccountSettingsV2Handler",
		"TENANT_ID 3f2a9c1e-7b4d-4e8a-9c3f-1a2b3c4d5e6f", "User-Agent Mozilla/5.0 (X11; Linux x86_64)", "HOST auth:8080",
		"DB_HOST db.c9akciq32rds7x1z.eu-west-1.rds.amazonaws.com", "NODE_OPTIONS --max-old-space-size=4096",

		"API_KEY «hunter2»", "PGPASSWORD «correct horse»", "githubToken «abcdef»", "X-Api-Key «abcdef»", "Authorization «Bearer abcdef»",
		"DB_PASS «/x9+Kq»", "API_KEYS «one,two»", "SECRET_KEY_BASE «abcdef»", "Cookie «a=b; c=d»",
		"SEED_PHRASE «one two three»", "WALLET_MNEMONIC «one two three»", "SERVICE_PASSWORD «winter15.key»", "PASS_THROUGH headers",
		"ORACLE scott/«summer10»@localhost:1521/orcl", "IMAGE mcp/server@sha256:9f86d081884c7d659a2feaa0c55ad015",
		"BUILD «" + random + "»", "THING «9f86d081884c7d659a2feaa0c55ad015»", "THING «3f2a9c1e-7b4d-4e8a-9c3f-1a2b3c4d5e6f»",
		"THING «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»", "THING «dGhpcyBpcyBhIHNlY3JldA==»", "AWS_ACCESS_KEY_ID «AKIA" + "IOSFODNN7EXAMPLE»",
		"DATABASE_URL postgres://app:«hunter2»@db:5432/app?sslmode=require", "REDIS redis://:«p@ss»@cache", "REDIS redis://:«pass/w0rd»@cache", "DB app:«hunter2»@tcp(db)/app",
		"SENTRY_DSN https://«9f86d081884c7d659a2f»@o1.ingest.example.com/2", "HOOK https://hooks.example.com/services/T0/«" + random + "»",
		`CONFIG {"region":"us-east-1","auth":{"api_key":"«a\"b c»"},"pin":«123456»}`,
		`OPENAPI_MCP_HEADERS {"Authorization": "Bearer «abcdef»", "Version": "2022-06-28"}`,
		"CONNECTION Server=db;User Id=app;Password=«two words»;Encrypt=true", "CONNECTION host=db password=«hunter2» dbname=app",
	} {
		name, example, _ := strings.Cut(example, " ")
		value, want := marked(example)
		if got := Hide(value, Finder{}.Value(name, value), Masked); got != want {
			t.Errorf("%s=%s is masked as %s", name, example, got)
		}
	}
}

func TestCredentialsInURLsAndCommands(t *testing.T) {
	// Words are separated by |.
	for _, example := range []string{
		"https://auth:8080/token/mcp?project=docs&read_only=true", "https://example.com/swagger.v1.json", "https://[::1]:80/api/2024-01-01/v1beta1",
		"https://h/mcp?api_key=«abc»&project=docs&sig=«a%2Fb;c»#top", "https://h/s/«" + random + "»/mcp", "https://h/«s3cr3tT0ken123»/openapi.json",
		"https://h/mcp?k=«a1b2c3d4e5f6g7»", "https://h/fn?code=«abcdefghijklmnop==»", "https://h/3f2a/mcp?user_id=3f2a9c1e-7b4d-4e8a-9c3f-1a2b3c4d5e6f",

		"npx|-y|@modelcontextprotocol/server-filesystem@2025.8.21|/tmp/go-build1234567890/a1b2c3d4e5f6a7b8c9d0",
		"docker|run|-e|GITHUB_TOKEN|-u|1000:1000|-p|8080:80|mcp/auth:latest|image@sha256:9f86d081884c7d659a2feaa0c55ad015",
		"uvx|--from|git+https://example.com/a/b@9f86d081884c7d659a2feaa0c55ad015|b",
		"server|--no-auth|docs|--auth|oauth|--key|/etc/tls/key.pem|--token-file|token|--password|--verbose|--api-key-env|MY_KEY",
		"mcp-remote|--header|Authorization:${AUTH_HEADER}", `sh|-c|exec server --token "$TOKEN"`,

		"server|postgres://app:«hunter2»@host/db", "server|--password|«two words; 'more'»|--port|80", "server|--token=«a b&c»", "server|-apiKey|«-abc»",
		"docker|-e|API_KEY=«a b»|--env=DB_PASSWORD=«c d»|-e|REGION=eu", "server|--header|Authorization: Bearer «abc def»", "server|--header=X-Api-Key:«abc»",
		"server|«" + random + "»", "curl|-u|ana:«hunter2»", `server|--config|{"token":"«abc»","region":"eu"}`,
		"git|https://x-access-token:«abc»@example.com/a", "server|--url=https://h/mcp?token=«abc»&x=1",
		`sh|-c|TOKEN=«abc» exec server --password '«a b»' --token=«c\ d» --region eu`,
		`bash|-lc|server -H "Authorization: Bearer «abc»" -e "DB_PASSWORD=«a b»" 'postgres://app:«pw»@h/db'; echo done`,
		`sh|-c|server --verbose --password «'a'\''b'» -u ana:«pw» "https://h/?key=«abc»" --config "{\"token\":\"«abc»\"}"`,
	} {
		text, want := marked(example)
		words := strings.Split(text, "|")
		for i, found := range (Finder{}).Command(words) {
			words[i] = Hide(words[i], found, Masked)
		}
		if got := strings.Join(words, "|"); got != want {
			t.Errorf("%s\nis masked as %s", example, got)
		}
	}
}

func TestAListedNameIsASecret(t *testing.T) {
	finder := Finder{Secret: []string{"p", "REGION"}}
	if found := finder.Command([]string{"mysql", "-p", "hunter2"})[2]; len(found) != 1 || found[0].Name != "p" {
		t.Errorf("a flag: found %v", found)
	}
	if found := finder.Value("REGION", "/srv/eu"); len(found) != 1 {
		t.Errorf("a variable: found %v", found)
	}
}

func TestACredentialIsAlsoKnownUnescaped(t *testing.T) {
	for _, text := range []string{"postgres://app:a%20b%22c@h", `{"token":"a b\"c"}`, `x --token a\ b\"c`} {
		if found := (Finder{}).Text(text); len(found) == 0 || !slices.Contains(found[0].Spellings(), `a b"c`) {
			t.Errorf("%s: found %v", text, found)
		}
	}
}

func BenchmarkFindInCraftedText(b *testing.B) {
	for _, part := range []string{"a=", "key=", "a://b ", "?" + random + "="} {
		text := strings.Repeat(part, 16<<10/len(part))
		b.Run(part, func(b *testing.B) {
			for b.Loop() {
				Finder{}.Command([]string{text})
			}
		})
	}
}

func TestALongCookieIsASecretByItself(t *testing.T) {
	var texts []string
	for _, finding := range (Finder{}).Value("Cookie", "lang=english; sid=springcookie") {
		texts = append(texts, finding.Text)
	}
	if !slices.Contains(texts, "springcookie") || slices.Contains(texts, "english") {
		t.Errorf("found %q", texts)
	}
}
