package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// request is a call, written out and not yet sent.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
}

var reservedHeader = regexp.MustCompile(`^(authorization|cookie|host|accept|accept-encoding|content-(type|length|encoding)` +
	`|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|http2-settings|proxy(-.*)?` +
	`|via|forwarded(-.*)?|x-forwarded(-.*)?|x-original-.*|x-rewrite-url|x-host|(x-real|x-client|true-client|cf-connecting|client)-ip` +
	`|x-http-method|x-(http-)?method-override)$`)

func isReservedHeader(name string) bool { return reservedHeader.MatchString(httpargs.Canonical(name)) }

// build writes the request. Its errors refuse an argument, and are for the agent.
func (op *operation) build(base *url.URL, fixed map[string]string, arguments rawjson.Object) (*request, error) {
	r := &request{method: op.Method, header: http.Header{"Accept": {"application/json, */*;q=0.8"}}}
	own := httpargs.NewNames(slices.Collect(maps.Keys(fixed))...)
	query := []string{base.RawQuery}
	var cookies []pair
	segments := map[string]string{}
	for _, p := range op.Parameters {
		value := arguments.Get(p.Argument)
		var more []pair
		var err error
		switch {
		case p.In == "path":
			segments["{"+p.Name+"}"], err = p.segment(value)
		case isNull(value):
		case p.In == "header":
			err = r.setHeader(p, value, own)
		case p.In == "cookie" && own.Has("cookie"):
			err = errOwn
		case p.In == "cookie":
			more, err = p.cookies(value, op.Blocked)
			cookies = append(cookies, more...)
		default:
			var part string
			part, err = p.query(value, op.Blocked, base)
			query = append(query, part)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Argument, err)
		}
	}
	var err error
	if r.url, err = op.address(base, segments, joinQuery(query)); err != nil {
		return nil, err
	}
	if cookies != nil {
		r.header.Set("Cookie", joinPairs(cookies, "; "))
	}
	if value := arguments.Get("body"); op.Body != nil && value != nil {
		blocked := httpargs.NewNames(slices.Concat(op.Blocked, namesInQuery(base))...)
		if err := r.setBody(op.Body, value, blocked); err != nil {
			return nil, fmt.Errorf("body: %w", err)
		}
	}
	if password, _ := base.User.Password(); base.User != nil {
		(&http.Request{Header: r.header}).SetBasicAuth(base.User.Username(), password)
	}
	for name, value := range fixed {
		r.header.Set(name, value)
	}
	return r, nil
}

var errOwn = errors.New("the connection sets it, so a call cannot")

func (op *operation) address(base *url.URL, segments map[string]string, query string) (*url.URL, error) {
	values := placeholder.FindAllString(op.Path, -1)
	path := ""
	for i, literal := range placeholder.Split(op.Path, -1) {
		written := url.URL{Path: literal}
		if plain, err := url.PathUnescape(literal); err == nil {
			written = url.URL{Path: plain, RawPath: literal}
		}
		if path += written.EscapedPath(); i < len(values) {
			path += segments[values[i]]
		}
	}
	if climbs(path) { // harmless values may meet in one segment
		return nil, errClimbs
	}
	address := &url.URL{Scheme: base.Scheme, Host: base.Host,
		RawPath:  strings.TrimRight(base.EscapedPath(), "/") + path,
		RawQuery: query}
	var err error
	if address.Path, err = url.PathUnescape(address.RawPath); err != nil || address.EscapedPath() != address.RawPath {
		return nil, errors.New("the path cannot be written")
	}
	return address, nil
}

func (r *request) setHeader(p parameter, value jsontext.Value, own httpargs.Names) error {
	if isReservedHeader(p.Name) || own.Has(p.Name) {
		return errOwn
	}
	text, err := p.join(value, verbatim)
	if !httpguts.ValidHeaderFieldValue(text) {
		return errors.New("a header cannot hold line breaks or control characters")
	}
	r.header.Set(p.Name, text)
	return err
}

func (r *request) setBody(b *body, value jsontext.Value, blocked httpargs.Names) (err error) {
	if b.Encoding != "json" && isNull(value) {
		return nil
	}
	r.header.Set("Content-Type", b.MediaType)
	switch b.Encoding {
	case "json":
		r.body = value
	case "sequence":
		r.body, err = writeSequence(b.MediaType, value)
	case "text":
		r.body = []byte(rawjson.Plain(value))
	case "base64":
		r.body, err = decodeBytes(value)
	default:
		return r.setForm(b, value, blocked)
	}
	return err
}

func decodeBytes(value jsontext.Value) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(rawjson.Plain(value), "=\r\n"))
	if err != nil || value.Kind() != '"' {
		return nil, errors.New("it is not base64")
	}
	return data, nil
}

// part is a pair of a form, unescaped.
type part struct {
	pair
	mediaType string
	file      bool
}

var openFieldName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:\[\] -]*$`) // not _method and its like

func (r *request) setForm(b *body, value jsontext.Value, blocked httpargs.Names) error {
	if b.Encoding == "form" {
		pairs, err := b.pairs(value, blocked)
		r.body = []byte(joinPairs(pairs, "&"))
		return err
	}
	parts, err := b.parts(value, blocked, verbatim)
	if err != nil {
		return err
	}
	return r.setMultipart(parts)
}

// pairs writes a form that is not multipart.
func (b *body) pairs(value jsontext.Value, blocked httpargs.Names) ([]pair, error) {
	parts, err := b.parts(value, blocked, escape)
	pairs := make([]pair, len(parts))
	for i, p := range parts {
		pairs[i] = p.pair
	}
	return pairs, err
}

func (b *body) parts(value jsontext.Value, blocked httpargs.Names, esc func(string) string) ([]part, error) {
	object, err := rawjson.ParseObject(value)
	if err != nil {
		return nil, err
	}
	var parts []part
	for _, member := range object {
		field := parameter{Name: member.Key}
		if i := slices.IndexFunc(b.Fields, func(p parameter) bool { return p.Name == member.Key }); i >= 0 {
			field = b.Fields[i]
		} else if !b.Open || !openFieldName.MatchString(member.Key) || blocked.Has(member.Key) {
			return nil, fmt.Errorf("the field %.80q is not declared, or is blocked", member.Key)
		}
		more, err := field.parts(member.Value, blocked, esc)
		if err != nil {
			return nil, fmt.Errorf("%.80s: %w", member.Key, err)
		}
		parts = append(parts, more...)
	}
	return parts, nil
}

// parts writes a field by its style. Without one, an array repeats the field and an object is JSON.
func (p parameter) parts(value jsontext.Value, blocked httpargs.Names, esc func(string) string) ([]part, error) {
	if isNull(value) {
		return nil, nil
	}
	var parts []part
	if p.Style != "" {
		pairs, err := p.pairs(value, blocked, esc)
		for _, pair := range pairs {
			parts = append(parts, part{pair: pair})
		}
		return parts, err
	}
	items := []jsontext.Value{value}
	if value.Kind() == '[' && (p.File || encodingOf(p.MediaType) != "json") {
		items = rawjson.Elements(value)
	}
	for _, item := range items {
		if p.File {
			data, err := decodeBytes(item)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part{pair{p.Name, string(data)}, cmp.Or(p.MediaType, bytesType), true})
			continue
		}
		mediaType := p.MediaType
		if item.Kind() == '{' || item.Kind() == '[' {
			mediaType = cmp.Or(mediaType, "application/json")
		}
		parts = append(parts, part{pair{esc(p.Name), esc(asMedia(mediaType, item))}, mediaType, false})
	}
	return parts, nil
}

func (r *request) setMultipart(parts []part) error {
	var buffer bytes.Buffer
	writer := multipart.NewWriter(&buffer)
	for _, p := range parts {
		if strings.ContainsAny(p.name, "\"\\") || !httpguts.ValidHeaderFieldValue(p.name) {
			return fmt.Errorf("%.80q cannot be the name of a part", p.name)
		}
		header := textproto.MIMEHeader{"Content-Disposition": {`form-data; name="` + p.name + `"`}}
		if p.file {
			header.Set("Content-Disposition", multipart.FileContentDisposition(p.name, p.name))
		}
		if p.mediaType != "" {
			header.Set("Content-Type", p.mediaType)
		}
		content, err := writer.CreatePart(header)
		if err != nil {
			return err
		}
		_, _ = content.Write([]byte(p.value)) // a buffer takes everything
	}
	err := writer.Close()
	r.body = buffer.Bytes()
	r.header.Set("Content-Type", writer.FormDataContentType())
	return err
}
