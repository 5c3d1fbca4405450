package sandbox

import (
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestAnUnwritableFolderIsNamedWithItsCause(t *testing.T) {
	t.Parallel()
	for cause, want := range map[error]string{
		nil:            "",
		fs.ErrNotExist: "",
		syscall.EROFS:  "add ReadWritePaths=/data to the unit.",
		syscall.EACCES: "Behalf's user lacks the permission.",
	} {
		got := strings.Join(whyUnwritable("/data", cause), "")
		if !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%v: got %q, want %q", cause, got, want)
		}
	}
}

func TestOnlyAnArgumentThatLeadsNowhereIsCalledMissing(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "docs/a.txt")
	command := []string{root + "/program", root + "/docs", root + "/typo", "--dir=" + root + "/gone", "word", "/a && b"}
	var named []string
	for _, sentence := range findMissing(command) {
		path, _, _ := strings.Cut(strings.TrimPrefix(sentence, "Its command names "), ", which does not exist.")
		named = append(named, path)
	}
	if want := []string{root + "/typo", root + "/gone"}; !slices.Equal(named, want) {
		t.Errorf("got %q, want %q", named, want)
	}
}
