package inflight

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

type chunk [Small]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Spool collects bytes of unknown number, and never waits. They stay in memory while the budget has room for
// what is arriving, and otherwise go to a file. It serves one goroutine at a time, and must be closed.
type Spool struct {
	budget *Budget
	// file has the first bytes, if there is one, and filled the rest. All but the last of filled are full.
	file   *spoolFile
	filled [][]byte
	length int
	// counted is what it has of the budget. Its last chunk is free.
	counted int64
	// hasNoDisk is true once the file has failed.
	hasNoDisk bool
}

// NewSpool returns an empty spool. That of a nil budget keeps everything in memory.
func (b *Budget) NewSpool() *Spool { return &Spool{budget: b} }

// Len is the number of bytes that were written.
func (s *Spool) Len() int { return s.length }

// IsOnDisk reports whether some of them are in a file.
func (s *Spool) IsOnDisk() bool { return s.file != nil }

// Write never fails.
func (s *Spool) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		count := copy(s.space(), rest)
		s.advance(count)
		rest = rest[count:]
	}
	return len(data), nil
}

// ReadFrom fails only if the source does.
func (s *Spool) ReadFrom(source io.Reader) (int64, error) {
	for before := s.length; ; {
		count, err := source.Read(s.space())
		s.advance(count)
		if err == io.EOF { //nolint:errorlint // A reader does not wrap it.
			return int64(s.length - before), nil
		} else if err != nil {
			return int64(s.length - before), err
		}
	}
}

// space returns the rest of the last chunk, or a new one.
func (s *Spool) space() []byte {
	if len(s.filled) > 0 {
		if last := s.filled[len(s.filled)-1]; len(last) < Small {
			return last[len(last):Small]
		}
		s.keepOrSpill()
	}
	fresh := chunks.Get().(*chunk)
	s.filled = append(s.filled, fresh[:0])
	return fresh[:]
}

func (s *Spool) advance(count int) {
	last := &s.filled[len(s.filled)-1]
	*last = (*last)[:len(*last)+count]
	s.length += count
}

// keepOrSpill makes room for another chunk. If the disk fails, the bytes stay in memory all the same: they may be
// all that tells of a write.
func (s *Spool) keepOrSpill() {
	switch b := s.budget; {
	case b == nil || s.hasNoDisk:
	case s.file == nil && b.arriving.TryAcquire(Small):
		s.counted += Small
		b.inMemory.Add(Small)
	default:
		if err := s.spill(); err != nil {
			s.hasNoDisk = true
			b.log.Error("a result could not wait on disk, and takes memory beyond --max-in-flight", "error", err)
		}
	}
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = newSpoolFile(s.budget.folder); err != nil {
			return err
		}
	}
	for len(s.filled) > 0 {
		if err := s.file.add(s.filled[0]); err != nil {
			return err
		}
		s.budget.onDisk.Add(Small)
		recycle(s.filled[0])
		s.filled[0], s.filled = nil, s.filled[1:]
	}
	s.uncount()
	return nil
}

func recycle(data []byte) { chunks.Put((*chunk)(data[:Small])) }

func (s *Spool) uncount() {
	if s.counted > 0 {
		s.budget.inMemory.Add(-s.counted)
		s.budget.arriving.Release(s.counted)
		s.counted = 0
	}
}

// Reader reads what has been written, until the spool is next used.
func (s *Spool) Reader() io.Reader {
	var parts []io.Reader
	if s.file != nil {
		parts = append(parts, s.file.reader())
	}
	for _, data := range s.filled {
		parts = append(parts, bytes.NewReader(data))
	}
	return io.MultiReader(parts...)
}

// ErrUnreadable says that a spool's file has failed.
var ErrUnreadable = errors.New("the gateway could not read the result back from its disk")

// Take moves the bytes into one slice. What the spool has of the budget stands for them until it is closed.
func (s *Spool) Take() ([]byte, error) {
	defer s.empty()
	if s.file == nil {
		return bytes.Join(s.filled, nil), nil
	}
	data := make([]byte, s.length)
	if _, err := io.ReadFull(s.Reader(), data); err != nil {
		s.budget.log.Error("a result could not be read back from disk", "error", err)
		return nil, ErrUnreadable
	}
	return data, nil
}

func (s *Spool) empty() {
	for _, data := range s.filled {
		recycle(data)
	}
	if s.file != nil {
		s.budget.onDisk.Add(-s.file.length)
		s.file.close()
	}
	s.filled, s.file = nil, nil
}

// Close gives back the spool's memory and its file. It may be called more than once, and on nil.
func (s *Spool) Close() {
	if s != nil {
		s.empty()
		s.uncount()
	}
}
