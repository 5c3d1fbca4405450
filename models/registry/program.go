package registry

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// engines run an image, whose tag is its version.
	engines = []string{"docker", "podman", "nerdctl"}

	// bareOption holds no value in its own word, and so names no program or server.
	bareOption = regexp.MustCompile(`^(-\w|--[\w-]*)$`)
	// exactAddress is a URL or an IP address: no number in it is a version.
	exactAddress = regexp.MustCompile(`://|\d+\.\d+\.\d+\.\d+|\[[0-9a-fA-F]*:`)

	versionOption = regexp.MustCompile(`(^|\x00)(--(\w+-)*version)[=\x00]v?\d[\w.+-]*`)
	gitRevision   = regexp.MustCompile(`^(git\+\w+://[^/]+/[^@#]+)[@#][\w./-]+$`)
	packagePin    = regexp.MustCompile(`(\w|\])(@([\^~]?v?\d[\w.+-]*|latest|next|beta|canary)|[=~><]=[\w.*+,<>=]+)( |$)`)
	versionNumber = regexp.MustCompile(`(^|[-_/:]|python)(v?\d+(\.\d+)+|v\d+\b|latest$)(-(alpha|beta|rc)\.?\d*)?`)
	taggedImage   = regexp.MustCompile(`^(\w[\w.:-]*(/[\w.-]+)+)(:[\w.-]+)?(@sha256:\w+)?$`)
)

// programOf is a real command without its versions and bare options. Every other word counts,
// since a launcher may take the program to run, or the server to talk to, from any of them.
func programOf(command []string) string {
	words := strings.Split(versionOption.ReplaceAllString(commandPlace(command), "$1$2"), wordBreak)
	isEngine := slices.Contains(engines, path.Base(words[0]))
	words = slices.DeleteFunc(words, bareOption.MatchString)
	for i, word := range words {
		if isEngine && taggedImage.MatchString(word) {
			words[i] = taggedImage.ReplaceAllString(word, "$1")
		} else {
			words[i] = withoutVersion(word)
		}
	}
	return strings.Join(words, wordBreak)
}

func withoutVersion(word string) string {
	if exactAddress.MatchString(word) {
		return gitRevision.ReplaceAllString(word, "$1")
	}
	return versionNumber.ReplaceAllString(packagePin.ReplaceAllString(word, "$1$4"), "$1")
}

// keepInCommand fills in each KeepSecret from the stored word that is shown the same, after the same word.
// It reports false if there is not just one such word, or if the command is then another program.
func keepInCommand(given, shown, whole []string) ([]string, bool) {
	filled := slices.Clone(given)
	for i, word := range given {
		if !strings.Contains(word, KeepSecret) {
			continue
		}
		var found []string
		for j := 1; j < len(shown) && i > 0; j++ {
			if Editable(shown[j]) == word && (word != KeepSecret || shown[j-1] == given[i-1]) {
				found = append(found, whole[j])
			}
		}
		if len(found) != 1 {
			return nil, false
		}
		filled[i] = found[0]
	}
	return filled, len(whole) > 0 && programOf(filled) == programOf(whole)
}
