package inflight

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"io"
	"os"
)

// spoolFile holds bytes that are not yet masked, and may never be recorded. So it has no name, and is encrypted with
// a key of its own that is only ever in memory.
type spoolFile struct {
	file    *os.File
	isNamed bool // on Windows, until it is closed
	key     cipher.Block
	encrypt cipher.Stream
	length  int64
}

func newSpoolFile(folder string) (*spoolFile, error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	key, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "behalf-result-")
	if err != nil {
		return nil, err
	}
	return &spoolFile{file: file, isNamed: os.Remove(file.Name()) != nil, key: key, encrypt: keyStream(key)}, nil
}

func keyStream(key cipher.Block) cipher.Stream {
	return cipher.NewCTR(key, make([]byte, aes.BlockSize))
}

// add appends a full chunk. After a failure it must not be called again, but what was added before can be read.
func (f *spoolFile) add(data []byte) error {
	encrypted := chunks.Get().(*chunk)
	defer chunks.Put(encrypted)
	f.encrypt.XORKeyStream(encrypted[:], data)
	if _, err := f.file.Write(encrypted[:]); err != nil {
		return err
	}
	f.length += Small
	return nil
}

func (f *spoolFile) reader() io.Reader {
	return cipher.StreamReader{S: keyStream(f.key), R: io.NewSectionReader(f.file, 0, f.length)}
}

func (f *spoolFile) close() {
	_ = f.file.Close() // nothing in it is needed
	if f.isNamed {
		_ = os.Remove(f.file.Name()) // without the key, it says nothing
	}
}
