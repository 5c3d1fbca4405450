package toolsearch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func toolOf(connection, name string, effect models.Effect, description string) *policy.Tool {
	return &policy.Tool{
		Name: connection + "_" + name, UpstreamName: name, Description: description, Effect: effect, State: models.ToolAccepted,
		Connection: &policy.Connection{Connection: &models.Connection{Name: connection, Prefix: connection}},
		Schema:     policy.NewSchema([]byte(`{"type":"object"}`)),
	}
}

func namesOf(tools []*policy.Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func TestWordsAreSplitAsTheyAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"listGPGKeys":           "list gpg keys",
		"getPRs, userIDsByName": "get prs user ids by name",
		"read_text-file.v2":     "read text file v2",
		"HTTPServer S3Bucket":   "http server s3 bucket",
		"Größe ändern":          "größe ändern",
		"读取file":                "读 取 file",
		" -- ":                  "",
	} {
		if got := strings.Join(slices.Collect(words(text)), " "); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTheToolThatWasMeantComesFirst(t *testing.T) {
	tools := []*policy.Tool{
		toolOf("shop", "listCategoryImages", models.EffectRead, ""),
		toolOf("shop", "deleteCategory", models.EffectDestructive, ""),
		toolOf("shop", "addCategory", models.EffectWrite, ""),
		toolOf("shop", "listCategories", models.EffectRead, ""),
		toolOf("shop", "op17", models.EffectWrite, "Refunds a payment. The customer is told."),
		toolOf("shop", "search", models.EffectRead, ""),
		toolOf("wiki", "search", models.EffectRead, ""),
		toolOf("wiki", "get_repo", models.EffectRead, ""),
		toolOf("wiki", "merge_pull_request", models.EffectWrite, ""),
		toolOf("wiki", "op2", models.EffectRead, "读取文件"),
	}
	index := New(tools)
	for query, want := range map[string]string{
		"list categories":                    "shop_listCategories",
		"get rid of a category":              "shop_deleteCategory",
		"removeCategories":                   "shop_deleteCategory",
		"create category":                    "shop_addCategory",
		"which images does a category have?": "shop_listCategoryImages",
		"refunding payments":                 "shop_op17",
		"tell the customer":                  "shop_op17",
		"search the wiki":                    "wiki_search",
		"search shop":                        "shop_search",
		"repositories":                       "wiki_get_repo",
		"PRs":                                "wiki_merge_pull_request",
		" SHOP_op17 ":                        "shop_op17",
		"文件":                                 "wiki_op2",
		"the of a":                           "",
		"zeppelin":                           "",
		"":                                   "",
	} {
		if got := namesOf(index.Among(tools).Rank(query, 1)); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestToolsThatTheCallerMayNotUseChangeNothing(t *testing.T) {
	usable := []*policy.Tool{toolOf("a", "get_salary", models.EffectRead, ""), toolOf("a", "get_invoice", models.EffectRead, "")}
	all := slices.Clone(usable)
	for i := range 50 {
		all = append(all, toolOf("hr", fmt.Sprint("salary_", i), models.EffectRead, ""))
	}
	for _, query := range []string{"salary invoice", "hr_salary_7", "hr"} {
		alone, among := namesOf(New(usable).Among(usable).Rank(query, 10)), namesOf(New(all).Among(usable).Rank(query, 10))
		if alone != among {
			t.Errorf("%q finds %q, but %q beside hidden tools", query, alone, among)
		}
	}
}
