package secrets

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Finding is a credential in a setting.
type Finding struct {
	span
	// Text is the credential as it is written.
	Text string
	// Name is that of its parameter, key or flag, if it has one.
	Name string
	// Certain is true if its name or its place says that it is a credential. One that only looks random may say which server is meant.
	Certain bool
}

// Spellings are the forms in which a system may repeat the credential.
func (f Finding) Spellings() []string {
	spellings := []string{f.Text}
	for _, unescape := range []func(string) (string, error){url.QueryUnescape, url.PathUnescape} {
		if text, err := unescape(f.Text); err == nil {
			spellings = append(spellings, text)
		}
	}
	if quoted := jsontext.Value(`"` + f.Text + `"`); quoted.IsValid() {
		spellings = append(spellings, rawjson.Plain(quoted))
	}
	if words, err := shellquote.Split(f.Text); err == nil && len(words) == 1 {
		spellings = append(spellings, words[0])
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// Hide puts a mark in place of what was found in text.
func Hide(text string, found []Finding, mark string) string {
	var spans []span
	for _, finding := range found {
		spans = append(spans, finding.span)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	if hidden := replaceSpans([]byte(text), slices.Values(spans), mark); hidden != nil {
		return string(hidden)
	}
	return text
}

// Finder finds credentials in a connection's settings.
type Finder struct {
	// Secret holds names that count as a secret's, whatever they and their values look like.
	Secret []string
}

const (
	randomLength = 16
	// randomLengthInURL is less, since a URL has no other place for a token.
	randomLengthInURL = 12
)

var (
	wholePair = regexp.MustCompile(`(?s)^-{0,2}([A-Za-z_][\w.-]*)(?:=|: *)(.+)$`)
	flag      = regexp.MustCompile(`^--?([A-Za-z][\w.-]*)$`)
	// switchName is a flag that takes no value.
	switchName  = regexp.MustCompile(`^(?:no|use|skip|disable|enable|with|without|allow|require|show|hide)-`)
	scriptFlag  = regexp.MustCompile(`^(?:-[a-z]{0,3}c|/[cC]|-[cC]ommand)$`)
	authScheme  = regexp.MustCompile(`^(?i:bearer|basic|token|apikey|bot) +`)
	variable    = regexp.MustCompile(`^(?:\$\{\w+\}|\$[A-Z_][A-Z0-9_]*|\$\(.*)$`)
	address     = regexp.MustCompile(`[A-Za-z][\w+.-]*://([^\s"/?#]*)([^\s"'?#]*)([^\s"']*)`)
	urlPassword = regexp.MustCompile(`://[^\s/:@\[]*:(?:(\d*[^\s\d/?#@"',][^\s@"]*(?:@[^\s/?@",]*)*|\d+)@)`)
	// account matches Oracle's user/password@host, Go's DSN for MySQL, and curl's --user.
	account = regexp.MustCompile(`(?:^|[=\s]|thin:)\w+/([^\s/@]+)@(?://)?[\w.-]+:\d+[/:]\w|[\w.-]+:(\S+)@(?:tcp|unix)\(|(?:^|\s)(?:-u|--user)[ =]['"]?[^\s:]+:([^\s'"]*[^\s\d'"][^\s'"]*)`)
	// longCookie leaves out preferences, such as lang=english.
	longCookie = regexp.MustCompile(`=([^;\s]{10,})`)
	field      = regexp.MustCompile(`[\w+/.~@#%\\-]+={0,2}`)
)

// Value finds the credentials in a variable's or a header's value, which may be all of it.
func (f Finder) Value(name, value string) []Finding {
	found := f.Text(value)
	if isID(name, value) {
		found = nil
	}
	if f.isSecret(name, value) {
		found = append(found, Finding{span{0, len(value)}, value, name, true})
	}
	if strings.EqualFold(name, "Cookie") {
		for _, match := range longCookie.FindAllStringSubmatchIndex(value, -1) {
			found = append(found, Finding{span{match[2], match[3]}, value[match[2]:match[3]], name, true})
		}
	}
	return found
}

func isID(name, value string) bool { return namesID(name) && uuid.MatchString(value) }

func (f Finder) isSecret(name, value string) bool {
	return value != "" && (f.lists(name) || namesSecret(name) && !isHarmless(name, value))
}

func (f Finder) lists(name string) bool {
	return slices.ContainsFunc(f.Secret, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// Command finds the credentials in each word of a command.
func (f Finder) Command(words []string) [][]Finding {
	found := make([][]Finding, len(words))
	for i, word := range words {
		previous := ""
		if i > 0 {
			previous = words[i-1]
		}
		s := search{Finder: f, text: word}
		if !scriptFlag.MatchString(previous) {
			s.argument(previous)
		}
		found[i] = s.run()
	}
	return found
}

// Text finds the credentials in a URL, a script, JSON or a list of key=value.
func (f Finder) Text(text string) []Finding {
	s := search{Finder: f, text: text}
	return s.run()
}

// search is one text being searched.
type search struct {
	Finder
	text   string
	labels []Finding // the values that have a name, secret or not
	urls   []span    // without their queries
	found  []Finding
}

func (s *search) run() []Finding {
	s.addresses()
	s.pairs()
	for known := range knownSpans([]byte(s.text)) {
		s.add(known, "", false)
	}
	for _, match := range field.FindAllStringIndex(s.text, -1) {
		s.field(span{match[0], match[1]})
	}
	for i, finding := range s.found {
		for _, label := range s.labels {
			if finding.Name == "" && label.holds(finding.span) {
				s.found[i].Name = label.Name
			}
		}
	}
	return slices.DeleteFunc(s.found, func(f Finding) bool { return !f.Certain && isID(f.Name, f.Text) })
}

func (s *search) add(place span, name string, certain bool) {
	text := s.text[place.start:place.end]
	covered := slices.ContainsFunc(s.found, func(other Finding) bool { return other.span == place || other.holds(place) && !certain })
	if text != "" && !covered && !variable.MatchString(text) {
		s.found = append(s.found, Finding{place, text, name, certain})
	}
}

// label notes a value's name, and reports whether that makes it a secret.
func (s *search) label(name string, value span) bool {
	value.start += len(authScheme.FindString(s.text[value.start:value.end]))
	s.labels = append(s.labels, Finding{span: value, Name: name})
	isCode := name == "code" && strings.ContainsAny(s.text[:value.start], "?") && value.end-value.start >= randomLengthInURL
	isSecret := isCode || s.isSecret(name, s.text[value.start:value.end])
	if isSecret {
		s.add(value, name, true)
	}
	return isSecret
}

// argument reads the text as one word of a command, in which a value runs to the end, whatever it holds.
func (s *search) argument(previous string) {
	whole := span{0, len(s.text)}
	if name := flag.FindStringSubmatch(previous); name != nil && takesValue(name[1], s.text) && s.label(name[1], whole) {
		return
	}
	if _, password, found := strings.Cut(s.text, ":"); found && (previous == "-u" || previous == "--user") && !isNumber(password) {
		s.add(span{whole.end - len(password), whole.end}, "", true)
	}
	rest := whole
	for range 2 { // --env=KEY=V has two names
		match := wholePair.FindStringSubmatchIndex(s.text[rest.start:])
		if match == nil {
			return
		}
		name := s.text[rest.start+match[2] : rest.start+match[3]]
		separator := s.text[rest.start+match[3]]
		rest.start += match[4]
		if separator == ':' && !isHeaderValue(s.text, rest) || s.label(name, rest) {
			return
		}
	}
}

func takesValue(flagName, next string) bool {
	return !switchName.MatchString(flagName) && !strings.HasPrefix(next, "--") && (len(next) != 2 || next[0] != '-')
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// isHeaderValue tells what follows a header's colon from a host's port, an image's tag and the rest of a URL.
func isHeaderValue(text string, value span) bool {
	written := text[value.start:value.end]
	port, _, _ := strings.Cut(written, "/")
	return text[value.start-1] != ':' || !isNumber(port) && written != "latest"
}

func (s *search) addresses() {
	for _, pattern := range []*regexp.Regexp{urlPassword, account} {
		for _, match := range pattern.FindAllStringSubmatchIndex(s.text, -1) {
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] >= 0 {
					s.add(span{group[0], group[1]}, "", true)
				}
			}
		}
	}
	for _, match := range address.FindAllStringSubmatchIndex(s.text, -1) {
		s.urls = append(s.urls, span{match[0], match[5]})
		if user, _, found := strings.Cut(s.text[match[2]:match[3]], "@"); found {
			user, _, _ = strings.Cut(user, ":")
			s.random(span{match[2], match[2] + len(user)}, randomLengthInURL)
		}
		at := match[4]
		for segment := range strings.SplitSeq(s.text[match[4]:match[5]], "/") {
			s.segment(span{at, at + len(segment)})
			at += len(segment) + 1
		}
	}
}

// segment reads a part of a URL's path, without a file's extension or a pinned version.
func (s *search) segment(place span) {
	text, _, _ := strings.Cut(s.text[place.start:place.end], "@")
	if dotted.MatchString(text) {
		text = text[:strings.LastIndexByte(text, '.')]
	}
	s.random(span{place.start, place.start + len(text)}, randomLengthInURL)
}

func (s *search) random(place span, least int) {
	if looksRandom(s.text[place.start:place.end], least) {
		s.add(place, "", false)
	}
}

func (s *search) inURL(at int) bool {
	return slices.ContainsFunc(s.urls, func(u span) bool { return u.start <= at && at < u.end })
}

// field reads a word that has no telling name. Paths, hosts and pinned versions only look random.
func (s *search) field(place span) {
	if isAlphanumeric(byteAt(s.text, place.end)) || byteAt(s.text, place.end) == '/' {
		place.end = place.start + len(strings.TrimRight(s.text[place.start:place.end], "=")) // name=value, not padding
	}
	text := s.text[place.start:place.end]
	before := s.text[:place.start]
	isPath := pathStart.MatchString(text) || strings.ContainsAny(text, `/\`) && strings.ContainsAny(text, ".-_")
	if s.inURL(place.start) || isPath || dotted.MatchString(text) || strings.ContainsAny(text, "@#") || strings.HasSuffix(before, "sha256:") {
		return
	}
	if strings.HasSuffix(before, "=") && strings.Contains(before, "?") {
		s.random(place, randomLengthInURL)
	} else {
		s.random(place, randomLength)
	}
}

// MaskLine masks the credentials in a URL, or in a command line as a shell would read it. It leaves those that
// are a stand-in already.
func (f Finder) MaskLine(line, standIn string) string {
	hide := func(text string, found []Finding) string {
		return Hide(text, slices.DeleteFunc(found, func(f Finding) bool { return strings.Contains(f.Text, standIn) }), Masked)
	}
	words, err := shellquote.Split(line)
	if err != nil || len(words) < 2 {
		return hide(line, f.Text(line))
	}
	masked := make([]string, len(words))
	for i, found := range f.Command(words) {
		masked[i] = hide(words[i], found)
	}
	if slices.Equal(masked, words) {
		return line
	}
	return models.JoinCommand(masked)
}
