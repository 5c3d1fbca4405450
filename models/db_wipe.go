package models

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/uptrace/bun"
)

// SQLite's secure_delete overwrites a row where it lies. That leaves the write-ahead log, and the copies that stay
// behind in a page when SQLite moves rows to its neighbours. This file clears both.

const (
	// wipeStep bounds the pages of one transaction.
	wipeStep = 250
	// maxWipedPages is where the first byte of a page stops telling its kind: 128 GiB.
	maxWipedPages = 1 << 25

	logAttempts = 30
	logPause    = 100 * time.Millisecond
)

// ErrLogInUse says that deleted data is still in the write-ahead log. A later Wipe clears it.
var ErrLogInUse = errors.New("the write-ahead log was not emptied, since a long read such as a backup is using it")

// Wipe makes what was deleted unreadable in a SQLite database's files. It reads every page, and holds up writes only briefly.
func (db *DB) Wipe(ctx context.Context) error {
	if IsPostgres(db) {
		return nil
	}
	var pages int64
	if err := db.QueryRowContext(ctx, "PRAGMA page_count").Scan(&pages); err != nil {
		return err
	}
	if pages >= maxWipedPages {
		return errors.Join(errors.New("the database is too large to be wiped while it is served: run VACUUM on it"), db.emptyLog(ctx))
	}
	for first := int64(2); first <= pages; first += wipeStep { // the first page holds the schema
		if err := db.wipePages(ctx, first, min(first+wipeStep-1, pages)); err != nil {
			return fmt.Errorf("wipe the database: %w", err)
		}
	}
	return db.emptyLog(ctx)
}

func (db *DB) wipePages(ctx context.Context, first, last int64) error {
	// Most steps find nothing, and so take no turn at writing.
	if wiped, err := wipedPages(ctx, db, first, last); err != nil || len(wiped) == 0 {
		return err
	}
	return db.WriteUnchecked(ctx, func(ctx context.Context, tx bun.Tx) error {
		wiped, err := wipedPages(ctx, tx, first, last)
		if err != nil {
			return err
		}
		for number, page := range wiped {
			if _, err := tx.Tx.ExecContext(ctx, "UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, number); err != nil {
				return err
			}
		}
		return nil
	})
}

// wipedPages returns those of the pages that have something in their unused part, without it.
func wipedPages(ctx context.Context, q Querier, first, last int64) (map[int64][]byte, error) {
	rows, err := q.QueryContext(ctx, `WITH RECURSIVE wanted (n) AS (SELECT ? UNION ALL SELECT n + 1 FROM wanted WHERE n < ?)
		SELECT pgno, data FROM wanted CROSS JOIN sqlite_dbpage ON pgno = n`, first, last)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	wiped := map[int64][]byte{}
	for rows.Next() {
		var number int64
		var page sql.RawBytes
		if err := rows.Scan(&number, &page); err != nil {
			return nil, err
		}
		if unused := unusedPart(page); bytes.Count(unused, []byte{0}) < len(unused) {
			wiped[number] = bytes.Clone(page)
			clear(unusedPart(wiped[number]))
		}
	}
	return wiped, rows.Err()
}

// unusedPart is what the file format calls a b-tree page's unallocated region, between its cell pointers and its cells.
// Any other page has none. Those begin with a page number, whose first byte is below these kinds.
func unusedPart(page []byte) []byte {
	const interiorIndex, interiorTable, leafIndex, leafTable = 2, 5, 10, 13
	var header int
	switch page[0] {
	case interiorIndex, interiorTable:
		header = 12
	case leafIndex, leafTable:
		header = 8
	default:
		return nil
	}
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

// emptyLog moves the write-ahead log into the database, and cuts it to nothing.
func (db *DB) emptyLog(ctx context.Context) error {
	for range logAttempts {
		// This does the bulk of the work while others go on writing.
		if _, err := db.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
			return err
		}
		if emptied, err := db.truncateLog(ctx); err != nil || emptied {
			return err
		}
		time.Sleep(logPause)
	}
	return ErrLogInUse
}

// truncateLog keeps writers waiting while it waits for readers, so it gives up soon.
func (db *DB) truncateLog(ctx context.Context) (emptied bool, err error) {
	connection, err := db.writes.Conn(ctx)
	if err != nil {
		return false, err
	}
	var usualWait int64
	if err := connection.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&usualWait); err != nil {
		return false, errors.Join(err, connection.Close())
	}
	defer func() {
		_, restoreErr := connection.ExecContext(context.WithoutCancel(ctx), "PRAGMA busy_timeout = ?", usualWait)
		err = errors.Join(err, restoreErr, connection.Close())
	}()
	if _, err := connection.ExecContext(ctx, "PRAGMA busy_timeout = ?", logPause.Milliseconds()); err != nil {
		return false, err
	}
	var busy bool
	var frames, moved int64
	err = connection.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved)
	return !busy, err
}

// Rebuild writes a SQLite file anew, once for each schema version. That drops whatever a migration replaced,
// and what was deleted without secure_delete, which Wipe does not look for. It holds up every write.
func (db *DB) Rebuild(ctx context.Context, version int) error {
	if IsPostgres(db) {
		return nil
	}
	var rebuiltAt int
	var size uint64
	var used bool
	err := db.QueryRowContext(ctx, `SELECT user_version, page_count * page_size, EXISTS (SELECT 1 FROM workspaces)
		FROM pragma_user_version, pragma_page_count, pragma_page_size`).Scan(&rebuiltAt, &size, &used)
	if err != nil || rebuiltAt == version {
		return err
	}
	if used {
		if err := db.vacuum(ctx, size); err != nil {
			return err
		}
	}
	_, err = db.writes.ExecContext(ctx, "PRAGMA user_version = ?", version)
	return err
}

func (db *DB) vacuum(ctx context.Context, size uint64) error {
	if needed := 2 * size; !db.hasRoom(needed) { // a temporary copy, and the log
		return fmt.Errorf("it needs %d MiB of free space", needed>>20+1)
	}
	if _, err := db.writes.ExecContext(ctx, "VACUUM"); err != nil {
		return err
	}
	return db.emptyLog(ctx)
}
