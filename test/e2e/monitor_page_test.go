//go:build system

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openInBrowser(t *testing.T, url string) browser {
	t.Helper()
	testenv.SkipIfShort(t)
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install it, as with: apt-get install chromium", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WindowSize(1120, 900), chromedp.StartTimeout(patience(t)), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience(t))
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.Navigate(url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until an expression, as text, contains want.
func (b browser) await(expression, want string) {
	b.t.Helper()
	Eventually(b.t, fmt.Sprintf("%q in %s", want, expression), func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && !strings.Contains(got, want) {
			return fmt.Errorf("got %q", got)
		}
		return err
	})
}

func (b browser) awaitText(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q).innerText", selector), want)
}

func TestStatusPageShowsAJobFromHealthyToUnreachable(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(cascadeScript)
	source.Exec("CREATE TABLE `" + hostileTable + "` (id INT PRIMARY KEY)")
	for i := range 50 {
		source.Exec(fmt.Sprintf("CREATE TABLE t%02d (id INT PRIMARY KEY)", i))
	}
	pipeline := NewPipeline(t, source, NewSink(t, SQLite), flagCascades())
	site := siteOf(pipeline.Start(listenAnywhere()))
	page := openInBrowser(t, site.url)

	page.awaitText("#summary", "53 live")
	page.await(`"[" + document.title`, "[healthy · "+pipeline.Name)
	page.await(`document.querySelectorAll("svg .curve").length >= 2`, "true")
	page.awaitText("#tables td", source.Qualified(`<img src=x onerror=alert(1)>"\u{1b}[2J\u{9b}\u{202e}`))
	page.await(`document.querySelector("main img")`, "null")
	page.await(`(() => { try { document.body.innerHTML = "<b>" } catch (refusal) { return refusal } })()`, "TrustedHTML")
	page.await(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`, "true")

	page.awaitText("#range", "1–50 of 53")
	page.do(chromedp.Click(chromedp.CSS("#next")))
	page.awaitText("#tables td", source.Qualified("t47"))
	page.do(chromedp.SendKeys(chromedp.CSS("#filter"), ".t0"))
	page.awaitText("#range", "1–10 of 10")

	page.awaitText("#needed", "the source may purge it in")
	release := holdBackfill(pipeline, "t00")
	page.awaitText("#waits", "Waiting for a lock at the source, on "+source.Qualified("t00"))
	release()
	page.await(`document.getElementById("waits").hidden`, "true")
	page.awaitText("#summary", "53 live")

	source.Exec("DELETE FROM parent")
	page.awaitText("#health", "unhealthy")
	page.awaitText("#problems", source.Qualified("child")+" may be wrong")
	page.awaitText("#summary", "1 suspect")

	site.job.Kill()
	page.awaitText("#health", "unreachable")
	page.awaitText("#problems", "The job doesn't answer")
}
