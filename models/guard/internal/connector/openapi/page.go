package openapi

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/behalf-gateway/behalf/models/netguard"
)

// isWebPage does not take XML for one, in which some APIs write their errors.
func isWebPage(mediaType string, body []byte) bool {
	return netguard.IsPage(body) && (strings.Contains(mediaType, "html") || isHTML(body))
}

func isHTML(body []byte) bool { return strings.HasPrefix(http.DetectContentType(body), "text/html") }

// faultsOfTheCall are the statuses for which the page says what to change, and the connection is not to blame.
var faultsOfTheCall = []int{http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity}

// explainPage stands for an error page. It shortens nothing, since a secret cut in two would escape masking.
func explainPage(response *http.Response, page string) string {
	sentence := "The answer is a web page"
	if !slices.Contains(faultsOfTheCall, response.StatusCode) {
		sentence += ": " + netguard.StatusAdvice(response.Request.URL, response.StatusCode, nil)
	}
	if words := wordsOf(page); words != "" {
		return sentence + ". It says:\n" + words
	}
	return sentence + "."
}

func wordsOf(page string) string {
	var lines []string
	tokens := html.NewTokenizer(strings.NewReader(page))
	for isCode := false; tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if line := strings.TrimSpace(token.Data); token.Type == html.TextToken && !isCode && line != "" {
			lines = append(lines, line)
		}
		isCode = token.Type == html.StartTagToken && slices.Contains([]string{"script", "style", "noscript"}, token.Data)
	}
	return strings.Join(slices.Compact(lines), "\n")
}
