package rawjson

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// reader is a decoder with its source. A call reads a dozen small texts, so they are used again.
type reader struct {
	jsontext.Decoder
	source bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func read(value []byte, options jsontext.Options) *reader {
	r := readers.Get().(*reader)
	r.source = *bytes.NewBuffer(value)
	r.Reset(&r.source, options)
	return r
}

// release lets go of the text, which may be large.
func (r *reader) release() {
	r.source = bytes.Buffer{}
	r.Reset(&r.source)
	readers.Put(r)
}
