package accounts

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

const maxAddresses = 500

// ParseAddresses reads addresses as they are pasted from a mail program, a spreadsheet or code, and returns each once.
func ParseAddresses(text string) ([]string, error) {
	var emails []string
	for line := range strings.FieldsFuncSeq(models.Visible(text), isLineBreak) {
		for _, address := range addressesIn(line) {
			email, err := models.CleanEmail(address)
			if err != nil {
				return nil, models.Invalid("emails", "%s", err)
			}
			if !slices.Contains(emails, email) {
				emails = append(emails, email)
			}
			if len(emails) > maxAddresses {
				return nil, models.Invalid("emails", "at most %d addresses can be invited at once", maxAddresses)
			}
		}
	}
	if len(emails) == 0 {
		return nil, models.Invalid("emails", "enter at least one address")
	}
	return emails, nil
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }

// addressesIn reads a line as a mail header if it is one, and loosely if not. What it returns is not yet vetted.
func addressesIn(line string) []string {
	list, err := mail.ParseAddressList(line)
	if err != nil {
		return looseAddresses(line)
	}
	addresses := make([]string, len(list))
	for i, entry := range list {
		addresses[i] = unwrap(entry.Address)
	}
	return addresses
}

// lineParts matches text in quotes, in angle brackets or in parentheses, a separator, or a word.
var lineParts = regexp.MustCompile(`"[^"]*"|<[^<>]*>|\([^()]*\)|[,;]|[^\s,;<]+|<`)

// likeADomain tells an address that lacks its @ from a word of a name.
var likeADomain = regexp.MustCompile(`\w\.[a-z]{2,}$`)

// looseAddresses takes the words before <address> for a name, unless one looks like a domain. Any other word must be
// an address, so that a mistyped one is refused and not skipped.
func looseAddresses(line string) (addresses []string) {
	var words []string // a name, if an address in angle brackets comes next
	parts := lineParts.FindAllString(line, -1)
	for i, part := range parts {
		isName := i+1 < len(parts) && isEnclosed(parts[i+1], '<', '>') && !isEnclosed(part, '<', '>')
		hasAddress := strings.Contains(part, "@")
		switch {
		case part == ";":
			addresses, words = append(addresses, words...), nil
		case part == "," || isName || unwrap(part) == "":
		case isEnclosed(part, '<', '>'):
			if i := slices.IndexFunc(words, likeADomain.MatchString); i >= 0 {
				addresses = append(addresses, words[i])
			}
			addresses, words = append(addresses, unwrap(part[1:len(part)-1])), nil
		case hasAddress && (isEnclosed(part, '"', '"') || isEnclosed(part, '(', ')')):
			addresses = append(addresses, words...)
			addresses, words = append(addresses, looseAddresses(part[1:len(part)-1])...), nil
		case hasAddress:
			addresses = append(addresses, words...)
			addresses, words = append(addresses, unwrap(part)), nil
		case !isEnclosed(part, '(', ')'):
			words = append(words, part)
		}
	}
	return append(addresses, words...)
}

func isEnclosed(text string, first, last byte) bool {
	return len(text) > 1 && text[0] == first && text[len(text)-1] == last
}

// unwrap takes off the quotes, the brackets of a list, the mailto: and the full stop that may be around an address.
func unwrap(address string) string {
	return strings.TrimPrefix(strings.Trim(address, "\"'`‘’“”[]. "), "mailto:")
}
