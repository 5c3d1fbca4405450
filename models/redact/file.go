package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// typedMember reads a resource's blob, or the data or name of an item of content.
func (w *walker) typedMember(o *object, key string) error {
	if o.members == nil {
		members, err := rawjson.ParseObject(w.source[o.start:])
		if err != nil {
			return err
		}
		o.members = rawjson.Object{
			{Key: "type", Value: members.Get("type")},
			{Key: "mimeType", Value: members.Get("mimeType")},
		}
	}
	itemType := o.members.Text("type")
	isFile := key == "blob" || key == "data" && (itemType == "image" || itemType == "audio")
	switch {
	case key == "name" && itemType == "tool_use":
		return w.value(fixed, label{})
	case !isFile || w.decoder.PeekKind() != '"':
		return w.value(nil, label{})
	}
	token, err := w.decoder.ReadValue()
	if err == nil {
		w.put(token, w.blob(secrets.Unquote(token), o.members.Text("mimeType")))
	}
	return err
}

// blob redacts a file in base64, if it is text. It returns nil if the file stays.
// Servers often give text a binary type, so only a zero byte marks a file as binary.
func (p pass) blob(encoded []byte, mimeType string) []byte {
	mimeType, _, _ = strings.Cut(strings.ToLower(mimeType), ";")
	data, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "=\r\n"))
	switch {
	case !isTextType(strings.TrimSpace(mimeType)) && (err != nil || isBinary(data)):
		return nil
	case err != nil:
		data = []byte(p.hideWhole(encoded))
	default:
		data = p.text(data)
	}
	if data == nil {
		return nil
	}
	return base64.StdEncoding.AppendEncode(nil, data)
}

var textSubtypes = strings.Fields("json jsonl xml yaml toml csv sql javascript x-sh x-www-form-urlencoded x-pem-file")

func isTextType(mimeType string) bool {
	family, subtype, _ := strings.Cut(mimeType, "/")
	endsSubtype := func(ending string) bool { return strings.HasSuffix(subtype, ending) }
	return family == "text" || mimeType == "message/rfc822" ||
		family == "application" && slices.ContainsFunc(textSubtypes, endsSubtype)
}
