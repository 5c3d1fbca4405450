package rawjson

import "github.com/go-json-experiment/json/jsontext"

// Replace offers every key and value in well-formed JSON to fn, outermost first, and puts
// fn's answer in its place unless that is nil. A member's value comes with its key.
// An object or array is offered as its opening bracket alone. Untouched text keeps its bytes.
func Replace(value jsontext.Value, fn func(key string, token jsontext.Value) jsontext.Value) jsontext.Value {
	decoder := read(value, Lenient)
	defer decoder.release()
	var out []byte
	copied, key := 0, ""
	for {
		container, length := decoder.StackIndex(decoder.StackDepth())
		token, replacement, err := offerNext(&decoder.Decoder, key, fn)
		if err != nil {
			break
		}
		key = ""
		if container == '{' && length%2 == 0 && token.Kind() == '"' {
			name, _ := jsontext.AppendUnquote(nil, token) // bytes that are not UTF-8 become U+FFFD
			key = string(name)
		}
		if replacement != nil {
			end := int(decoder.InputOffset())
			out = append(append(out, value[copied:end-len(token)]...), replacement...)
			copied = end
		}
	}
	if out == nil {
		return value
	}
	return append(out, value[copied:]...)
}

// offerNext reads one token, or a whole object or array if fn replaces it.
func offerNext(decoder *jsontext.Decoder, key string, fn func(string, jsontext.Value) jsontext.Value) (token, replacement jsontext.Value, err error) {
	switch kind := decoder.PeekKind(); kind {
	case '{', '[':
		if replacement = fn(key, jsontext.Value{byte(kind)}); replacement != nil {
			token, err = decoder.ReadValue()
			return token, replacement, err
		}
		fallthrough
	case '}', ']':
		_, err = decoder.ReadToken()
		return nil, nil, err
	}
	if token, err = decoder.ReadValue(); err != nil {
		return nil, nil, err
	}
	return token, fn(key, token), nil
}
