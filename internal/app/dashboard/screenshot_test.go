//go:build screenshot

package dashboard_test

import (
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/doorlist-go/doorlist/internal/app/config"
)

// TestScreenshot renews the manual's picture, which takes a minute:
//
//	go test ./internal/app/dashboard -tags screenshot -run Screenshot
func TestScreenshot(t *testing.T) {
	p := newPage(t)
	s, _ := serveShop(t, 1_000_000, func(*config.Config) {})
	p.do(chromedp.EmulateViewport(1280, 800, chromedp.EmulateScale(1.5)), chromedp.Navigate(s.URL()+"/#coupons"))
	p.shows("#state", "^live$")
	for _, wait := range []time.Duration{24 * time.Second, 23 * time.Second, 12 * time.Second} {
		p.click("#flood")
		time.Sleep(wait)
	}
	p.enter("#key", "SAVE-EVERYTHING")
	p.shows("#verdict", ": 404")
	picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	check(t, err)
	check(t, os.WriteFile("../../../docs/images/dashboard.png", picture, 0o644))
}
