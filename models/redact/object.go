package redact

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// object is what the walker knows of the object that it is reading.
type object struct {
	shape  *shape
	start  int
	secret bool
	// nameIsSecret is true after the first member of {"name": "API_KEY", "value": …}.
	nameIsSecret bool
	// members is read ahead only for a file, whose type may come after its bytes.
	members rawjson.Object
	// masked holds the folded keys that have a mask in them, and whether this pass put it there.
	masked  map[string]bool
	counter int
}

func (w *walker) object(of *shape, under label) error {
	if _, err := w.decoder.ReadToken(); err != nil {
		return err
	}
	o := object{shape: of, start: w.offset() - 1, secret: under.secret, counter: 1}
	for w.decoder.PeekKind() != '}' {
		if err := w.member(&o); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

func (w *walker) member(o *object) error {
	token, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	text := secrets.Unquote(token)
	key := string(text)
	of, isStructure := o.shape.member(key)
	under := w.labelOf(key)
	if !isStructure {
		if renamed := w.rename(o, text); renamed != nil {
			w.put(token, renamed)
			// A second pass would see only the new key, and must find no more to hide.
			after := w.labelOf(string(renamed))
			under = label{secret: under.secret || after.secret, id: under.id && after.id}
		}
	}
	under.secret = under.secret || o.secret || o.nameIsSecret && strings.EqualFold(key, "value")
	switch {
	case of == byType:
		return w.typedMember(o, key)
	case of != nil:
		return w.value(of, label{})
	case w.hidesCredentials() && isNameKey(key) && w.decoder.PeekKind() == '"':
		return w.nameMember(o, under)
	}
	return w.value(nil, under)
}

func (w *walker) labelOf(key string) label {
	return label{secret: w.hidesCredentials() && secrets.NamesCredential(key), id: secrets.NamesID(key)}
}

func isNameKey(key string) bool {
	return strings.EqualFold(key, "name") || strings.EqualFold(key, "key")
}

// nameMember reads the name of a variable or a header whose value is the next member.
func (w *walker) nameMember(o *object, under label) error {
	token, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	name := secrets.Unquote(token)
	redacted := w.scalar(name, under)
	w.put(token, redacted)
	if secrets.NamesCredential(string(name)) || secrets.NamesCredential(string(redacted)) {
		o.nameIsSecret = true
	}
	return nil
}

// rename redacts a key, and numbers it if the object has that key already. It returns nil if the key stays.
func (w *walker) rename(o *object, key []byte) []byte {
	renamed := w.text(key)
	if renamed != nil {
		key = renamed
	} else if !bytes.Contains(key, []byte("[redacted:")) {
		return nil
	}
	if o.masked == nil {
		o.masked = map[string]bool{}
	}
	ours, taken := o.masked[rawjson.Fold(string(key))]
	for taken && (ours || renamed != nil) {
		o.counter++
		renamed = w.numbered(key, o.counter)
		_, taken = o.masked[rawjson.Fold(string(renamed))]
	}
	if renamed != nil {
		key = renamed
	}
	o.masked[rawjson.Fold(string(key))] = renamed != nil
	return renamed
}

// numbered puts the counter after the key's first mask, where patterns take it for a part of that mask.
func (w *walker) numbered(key []byte, counter int) []byte {
	mask := w.finders[0].kind.mask()
	for _, place := range masksIn(key) {
		written := key[place.start:place.end]
		if string(written) == secrets.Masked {
			continue
		}
		mask = string(written[:bytes.IndexByte(written, ']')+1])
		numbered := fmt.Appendf(nil, "%s%s(%d)%s", key[:place.start], mask, counter, key[place.end:])
		if uncounted := (pass{Set: w.Set, stringDepth: w.stringDepth}); uncounted.text(numbered) == nil {
			return numbered
		}
		break
	}
	return fmt.Appendf(nil, "%s(%d)", mask, counter)
}
