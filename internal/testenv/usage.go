package testenv

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// WatchPeakRSS returns a function that waits for the process to end and gives its
// peak resident size in bytes.
//
// Linux's rusage counts the parent's peak from before the exec, and a test that
// has judged a large table is far larger than the job. So there this samples the
// kernel's high-water mark, which misses only growth in the last moments.
func (p *Process) WatchPeakRSS() func() int64 {
	if runtime.GOOS != "linux" {
		return func() int64 { return p.Wait().SysUsage().(*syscall.Rusage).Maxrss }
	}
	peak := sync.OnceValue(func() (peak int64) {
		for {
			peak = max(peak, highWaterMark(p.PID()))
			select {
			case <-p.Exited():
				return peak
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	go peak()
	return peak
}

// highWaterMark returns 0 for a process that has ended.
func highWaterMark(pid int) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0
	}
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(field, &kibibytes); err != nil {
		return 0
	}
	return kibibytes << 10
}

// CPU is the processor time that the process has used so far. While it runs, only Linux tells.
func (p *Process) CPU() time.Duration {
	if !p.Running() {
		return p.Wait().UserTime() + p.Wait().SystemTime()
	}
	return cpuOf(strconv.Itoa(p.PID()))
}

// cpuOf counts a process's children too, ended or not.
func cpuOf(pid string) (total time.Duration) {
	const userField, fieldCount, tick = 11, 4, 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) >= userField+fieldCount {
		for _, field := range fields[userField : userField+fieldCount] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		total += cpuOf(child)
	}
	return total
}

// CPU is the processor time that the server has used since it last started.
func (s *server) CPU() time.Duration { return s.process.CPU() }
