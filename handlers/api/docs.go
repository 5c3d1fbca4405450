package api

import "github.com/behalf-gateway/behalf/models/content"

const searchResults = 20

// DocList is some of the published pages, without their text.
type DocList struct {
	Docs  []*content.Doc `json:"docs"`
	Total int            `json:"total"`
}

func (r *Request) withURLs(docs ...*content.Doc) {
	for _, doc := range docs {
		doc.URL = r.BaseURL + doc.Path(r.State.Workspace.Name)
	}
}

// ListDocs lists the published pages.
func ListDocs(r *Request, in Window) (list DocList, err error) {
	list.Docs, list.Total, err = content.ListDocs(r.ctx, r.DB, r.Session.WorkspaceID, in.Offset, in.size())
	r.withURLs(list.Docs...)
	return list, err
}

// SearchDocs searches the published pages.
func SearchDocs(r *Request, in Window) (list DocList, err error) {
	list.Docs, list.Total, err = content.SearchDocs(r.ctx, r.DB, r.Session.WorkspaceID, in.Query, searchResults)
	r.withURLs(list.Docs...)
	return list, err
}

// GetDoc returns one published page.
func GetDoc(r *Request, in PageInput) (*content.Doc, error) {
	doc, err := content.GetDoc(r.ctx, r.DB, r.Session.WorkspaceID, in.PageID)
	r.withURLs(doc)
	return doc, err
}
