package models

import (
	"net/url"
	"strings"
)

// WorkspaceParam names the workspace in a link that leaves the dashboard, since its reader may be in another.
const WorkspaceParam = "in"

// PathIn makes a dashboard's path lead into the workspace with this name.
// A path that ends in a ref, or is a site's, says where it belongs, and stays as it is.
func PathIn(workspace, path string) string {
	for _, prefix := range []string{"/approvals/", "/audit/", SitePath("")} {
		if strings.HasPrefix(path, prefix) {
			return path
		}
	}
	page, fragment, hasFragment := strings.Cut(path, "#")
	separator := "?"
	if strings.Contains(page, "?") {
		separator = "&"
	}
	page += separator + WorkspaceParam + "=" + url.QueryEscape(workspace)
	if hasFragment {
		return page + "#" + fragment
	}
	return page
}
