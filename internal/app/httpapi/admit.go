package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/doorlist-go/doorlist/internal/app/access"
)

// admit reports whether r may act in role. If not, it has answered.
func (h *handler) admit(w http.ResponseWriter, r *http.Request, role access.Role) bool {
	if fromAnotherSite(r) {
		fail(w, http.StatusForbidden, "cross_origin", "requests from other web pages are refused")
		return false
	}
	if !h.Tokens.Required() && !namesThisMachine(r.Host) {
		fail(w, http.StatusForbidden, "wrong_host", "without a token the server answers only to localhost or an IP address such as 127.0.0.1: set DOORLIST_TOKEN to use a host name")
		return false
	}
	switch granted := h.Tokens.Role(bearer(r)); {
	case granted == access.Nobody:
		w.Header().Set("WWW-Authenticate", `Bearer realm="doorlist"`)
		fail(w, http.StatusUnauthorized, "unauthorized", "the token is missing or wrong: send it as Authorization: Bearer TOKEN")
		return false
	case granted < role:
		fail(w, http.StatusForbidden, "admin_only", "this route needs the admin token")
		return false
	}
	return true
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(header(r, "Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// fromAnotherSite is the test of [http.CrossOriginProtection], but for GET too:
// a page that cannot read an answer can still tell a 200 from a 404.
func fromAnotherSite(r *http.Request) bool {
	if site := header(r, "Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := header(r, "Origin")
	if origin == "" {
		return false
	}
	u, err := url.Parse(origin)
	return err != nil || u.Host != r.Host
}

// namesThisMachine refuses a name that another site's DNS could point at the
// loopback address, which would make that site's page same-origin.
func namesThisMachine(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if host == "" || strings.EqualFold(host, "localhost") { // no browser leaves it out
		return true
	}
	// 0.0.0.0 and ::ffff:127.0.0.1 can reach the loopback address too, but a
	// browser sends them no Sec-Fetch-Site, so a page's GET would pass for curl's.
	addr, err := netip.ParseAddr(host)
	return err == nil && !addr.IsUnspecified() && !addr.Is4In6()
}

// header is Header.Get for a name that is already in canonical form.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
