package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unsafe"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init prepares the library
	sqlite3 "modernc.org/sqlite/lib"
)

// sqliteConn is a connection on SQLite's C interface. The database/sql driver will not do:
// it cannot interrupt a statement after its first row, runs every statement in a text,
// and rewrites text that looks like a time.
type sqliteConn struct {
	tls *libc.TLS
	db  uintptr
	// scratch is C memory for two results of a call, and then the stop flag.
	scratch uintptr
	unwatch func()
}

const (
	slot = 8 // bytes in each part of scratch
	// maxSQLiteValue bounds one string, blob or row, which is built in the gateway's own memory.
	maxSQLiteValue = 32 << 20
	// maxSQLiteValues bounds all that one statement holds at once.
	maxSQLiteValues = 128 << 20
)

// callback is a top-level function as the translated C code expects a function pointer.
func callback[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&struct{ f F }{f})) }

func isStopped(_ *libc.TLS, flag uintptr) int32 { return libc.AtomicLoadPInt32(flag) }

func waitForLock(tls *libc.TLS, flag uintptr, _ int32) int32 {
	time.Sleep(5 * time.Millisecond)
	return 1 - isStopped(tls, flag)
}

// openSQLite never creates the file. Statements and waits for a lock end with ctx.
func openSQLite(ctx context.Context, path string, write bool) (*sqliteConn, error) {
	path, err := filepath.Abs(path) // so that it cannot be read as a URI
	if err != nil {
		return nil, err
	}
	name, err := libc.CString(path)
	if err != nil {
		return nil, err
	}
	c := &sqliteConn{tls: libc.NewTLS(), unwatch: func() {}}
	c.scratch = c.tls.Alloc(3 * slot)
	flags := int32(sqlite3.SQLITE_OPEN_READONLY)
	if write {
		flags = sqlite3.SQLITE_OPEN_READWRITE
	}
	code := sqlite3.Xsqlite3_open_v2(c.tls, name, c.scratch, flags|sqlite3.SQLITE_OPEN_NOMUTEX, 0)
	libc.Xfree(c.tls, name)
	c.db = libc.AtomicLoadPUintptr(c.scratch)
	if code == sqlite3.SQLITE_OK {
		code = sqlite3.Xsqlite3_db_config(c.tls, c.db, sqlite3.SQLITE_DBCONFIG_DEFENSIVE, libc.VaList(c.scratch, int32(1), uintptr(0)))
	}
	if code != sqlite3.SQLITE_OK {
		defer c.close()
		return nil, &failure{summary: "the database file is missing or cannot be opened", cause: fmt.Errorf("%s: %s", path, c.message())}
	}
	sqlite3.Xsqlite3_limit(c.tls, c.db, sqlite3.SQLITE_LIMIT_ATTACHED, 0)
	sqlite3.Xsqlite3_limit(c.tls, c.db, sqlite3.SQLITE_LIMIT_LENGTH, maxSQLiteValue)
	c.watch(ctx)
	return c, nil
}

// watch needs the flag as well as the interrupt, which is forgotten if it falls between two statements.
func (c *sqliteConn) watch(ctx context.Context) {
	flag := c.scratch + 2*slot
	libc.AtomicStorePInt32(flag, 0)
	sqlite3.Xsqlite3_progress_handler(c.tls, c.db, 200, callback(isStopped), flag)
	sqlite3.Xsqlite3_busy_handler(c.tls, c.db, callback(waitForLock), flag)
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(fired)
		libc.AtomicStorePInt32(flag, 1)
		tls := libc.NewTLS() // c.tls is in use
		defer tls.Close()
		sqlite3.Xsqlite3_interrupt(tls, c.db)
	})
	c.unwatch = func() {
		if !stop() {
			<-fired
		}
	}
}

// close rolls back whatever was not committed.
func (c *sqliteConn) close() {
	c.unwatch()
	sqlite3.Xsqlite3_close_v2(c.tls, c.db)
	c.tls.Free(3 * slot)
	c.tls.Close()
}

func (c *sqliteConn) message() string { return libc.GoString(sqlite3.Xsqlite3_errmsg(c.tls, c.db)) }

// check tells SQLite's verdict on a statement from trouble with the file.
func (c *sqliteConn) check(code int32) error {
	switch code & 0xff {
	case sqlite3.SQLITE_OK, sqlite3.SQLITE_DONE:
		return nil
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM:
		return &failure{summary: "the database file cannot be used", cause: errors.New(c.message())}
	case sqlite3.SQLITE_TOOBIG:
		limit := sqlite3.Xsqlite3_limit(c.tls, c.db, sqlite3.SQLITE_LIMIT_LENGTH, -1)
		return rejection(fmt.Sprintf("%s: in this statement a value or row may have %d bytes. One with fewer columns may have more", c.message(), limit))
	case sqlite3.SQLITE_AUTH:
		return rejection("not authorized: other files, transaction control and pragmas that change settings are not available")
	}
	return rejection(c.message())
}

// shareMemory lowers the limit of one value so that a statement stays within bounds even if it fills each of its
// registers. SQLite's own limit on memory would be the whole process's, and so the gateway's database's too.
func (c *sqliteConn) shareMemory(stmt uintptr) (restore func()) {
	registers := libc.AtomicLoadPInt32(stmt + unsafe.Offsetof(sqlite3.TVdbe{}.FnMem))
	sqlite3.Xsqlite3_limit(c.tls, c.db, sqlite3.SQLITE_LIMIT_LENGTH, min(maxSQLiteValue, maxSQLiteValues/max(registers, 1)))
	return func() { sqlite3.Xsqlite3_limit(c.tls, c.db, sqlite3.SQLITE_LIMIT_LENGTH, maxSQLiteValue) }
}

// exec runs the gateway's own SQL.
func (c *sqliteConn) exec(sql string) error {
	text, err := libc.CString(sql)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.tls, text)
	return c.check(sqlite3.Xsqlite3_exec(c.tls, c.db, text, 0, 0, 0))
}

// prepare compiles the only statement in sql. SQLite's own parser says where it ends.
func (c *sqliteConn) prepare(sql string) (stmt uintptr, err error) {
	text, err := libc.CString(sql)
	if err != nil {
		return 0, err
	}
	defer libc.Xfree(c.tls, text)
	for rest := text; rest < text+uintptr(len(sql)); {
		err := c.check(sqlite3.Xsqlite3_prepare_v2(c.tls, c.db, rest, -1, c.scratch, c.scratch+slot))
		next, tail := libc.AtomicLoadPUintptr(c.scratch), libc.AtomicLoadPUintptr(c.scratch+slot)
		if stmt != 0 && (next != 0 || err != nil || tail <= rest) {
			sqlite3.Xsqlite3_finalize(c.tls, stmt)
			sqlite3.Xsqlite3_finalize(c.tls, next)
			return 0, errOneStatement
		}
		if err != nil {
			return 0, err
		}
		if tail <= rest {
			break
		}
		stmt, rest = cmp.Or(stmt, next), tail
	}
	if stmt == 0 {
		return 0, errOneStatement
	}
	return stmt, nil
}
