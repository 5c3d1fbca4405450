package mcp

import (
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// processGroup is a job object that kills its members when it is closed, as it is when the
// gateway dies.
type processGroup struct {
	job   windows.Handle
	close sync.Once
}

func newProcessGroup(leader int) (*processGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &processGroup{job: job}
	if err := g.adopt(leader); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *processGroup) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	return windows.AssignProcessToJobObject(g.job, handle)
}

// terminate kills: Windows has no gentler request than the closed stdin that came before.
func (g *processGroup) terminate() { g.kill() }
func (g *processGroup) kill()      { g.close.Do(func() { _ = windows.CloseHandle(g.job) }) }
