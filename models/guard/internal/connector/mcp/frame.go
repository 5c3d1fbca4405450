package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/inflight"
)

// frame is one message while it arrives: a line, or an event's data. Its spool must be closed.
type frame struct {
	*inflight.Spool
	limit int
	// outlines has a frame over the limit read to its end, so that its request can be told and the stream can go on.
	outlines bool
	// overflow then stands for it.
	overflow *outline
}

func (f *frame) isEmpty() bool { return f.Len() == 0 && f.overflow == nil }

func (f *frame) add(data []byte) error {
	if f.overflow == nil && f.Len()+len(data) > f.limit {
		if !f.outlines {
			return errTooLarge
		}
		f.overflow = outlineOf(f.Spool)
		f.Close()
	}
	if f.overflow != nil {
		f.overflow.add(data)
		return nil
	}
	_, err := f.Write(data)
	return err
}

// addLine adds the next line without its end. The last one of a stream needs none.
func (f *frame) addLine(r *bufio.Reader) error {
	for isFirst := true; ; isFirst = false {
		data, err := r.ReadSlice('\n')
		goesOn := errors.Is(err, bufio.ErrBufferFull)
		if errors.Is(err, io.EOF) && (len(data) > 0 || !isFirst) {
			err = nil
		}
		if !goesOn {
			data = bytes.TrimRight(data, "\r\n")
		} else if data[len(data)-1] == '\r' {
			data, _ = data[:len(data)-1], r.UnreadByte() // it may begin the line's end
		}
		if err := f.add(data); err != nil {
			return err
		}
		if !goesOn {
			return err
		}
	}
}

func outlineOf(spool *inflight.Spool) *outline {
	o := new(outline)
	_, _ = io.Copy(o, spool.Reader()) // an outline that is cut short is no message
	return o
}

// load waits until the request's call has room for a message, and returns its text.
func (r *request) load(spool *inflight.Spool) ([]byte, *failure) {
	data, err := r.memory.Load(spool, spool.Len())
	return data, notLoaded(err)
}

func notLoaded(err error) *failure {
	if err == nil {
		return nil
	}
	why := connector.NotLoaded(err)
	return &failure{summary: why.Message, mayHaveRun: why.MayHaveRun, cause: why.Cause}
}

// outcomeOf is the outcome of a response from a stream that all requests share, once its call has room for it.
func (r *request) outcomeOf(m *message) (reply, *failure) {
	if m.spool == nil {
		return m.outcome()
	}
	if !m.spool.IsOnDisk() {
		defer m.spool.Close()
		if f := notLoaded(r.memory.Take(m.spool.Len())); f != nil {
			return reply{}, f
		}
		return m.outcome()
	}
	data, f := r.load(m.spool)
	if f != nil {
		return reply{}, f
	}
	whole, err := parseMessage(data)
	if err != nil {
		return reply{}, malformed(notJSONRPC)
	}
	return whole.outcome()
}
