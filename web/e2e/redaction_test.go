package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestNoToolOfTheFilesystemServerGivesWhatIsRedacted(t *testing.T) {
	t.Parallel()
	const card, saved, masked = "4111111111111111", "Jo pays with 4111111111111111.\n", "Jo pays with [redacted:card].\n"
	filesystem, docs := nodeFile(t, ".bin/mcp-server-filesystem"), t.TempDir()
	path := filepath.Join(docs, "jo.txt")
	Must(t, os.WriteFile(path, []byte(saved), 0o600))
	s := install(t).demo()
	s.feed(fmt.Sprintf(`
connections:
  - name: files
    environment: staging
    command: [%q, %q]
    accept_tools: true
    access: {"role:editor": edit}
    redact: [cards]
    tools:
      write_file: {confirm: false, exempt: scratch folder}
`, filesystem, docs), "apply", "-")
	client := s.client(s.token("editor", "agent"))
	read := func(tool, path string) Answer { return client.Call(tool, fmt.Sprintf(`{"path":%q}`, path)) }
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

	text, missing := read("files_read_text_file", path), read("files_read_text_file", filepath.Join(docs, card+".pdf"))
	Equal(t, "the text", text.Text(), masked)
	Contains(t, missing.Text(), "ENOENT", "[redacted:card].pdf")
	media := read("files_read_media_file", path)
	Equal(t, "redacted copies, in the content and the structured content", strings.Count(media.Body, encode(masked)), 2)
	Lacks(t, text.Body+missing.Body+media.Body, card, encode(saved))

	for _, content := range []string{masked, encode(masked)} {
		written := client.Call("files_write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, path, content))
		Equal(t, "writing it back", written.Code(), "invalid_arguments")
	}
	kept, err := os.ReadFile(path)
	Must(t, err)
	Equal(t, "the file", string(kept), saved)
}
