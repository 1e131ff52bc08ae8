package drill

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/httpapi"
)

// A client reaches one table of one server.
type client struct {
	http         *http.Client
	table, token string
}

func newClient(c Config) (*client, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("--url must be that of a doorlist server, such as http://127.0.0.1:8380")
	}
	transport := &http.Transport{MaxIdleConnsPerHost: c.Callers + 1}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", c.CAFile)
		}
	}
	return &client{
		http: &http.Client{
			Transport: transport, Timeout: 10 * time.Second,
			// The load must go to the server that was named, and nowhere else.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		table: strings.TrimRight(c.URL, "/") + "/v1/tables/" + url.PathEscape(c.Table),
		token: c.Token,
	}, nil
}

// status also makes sure that the server is a doorlist, before any load is sent to it.
func (c *client) status(ctx context.Context) (status httpapi.Status, err error) {
	body, err := c.call(ctx, http.MethodGet, "")
	if err == nil && (json.Unmarshal(body, &status) != nil || status.Filter.Kind == "") {
		err = errors.New("the answer is not doorlist's: check --url")
	}
	if err != nil {
		return status, fmt.Errorf("ask the server about the table: %w", err)
	}
	return status, nil
}

// invalidate drops keys from the server's caches, in requests that stay within its limits.
func (c *client) invalidate(ctx context.Context, keys []string) error {
	const maxQuery = 64 << 10
	var query []string
	size := 0
	for i, key := range keys {
		query = append(query, "key="+url.QueryEscape(key))
		if size += len(query[len(query)-1]); size < maxQuery && len(query) < httpapi.MaxBatch && i < len(keys)-1 {
			continue
		}
		if _, err := c.call(ctx, http.MethodPost, "/invalidate?"+strings.Join(query, "&")); err != nil {
			return fmt.Errorf("drop the keys from the server's cache: %w", err)
		}
		query, size = query[:0], 0
	}
	return nil
}

// lookUp returns the status 0 if there is no whole answer.
func (c *client) lookUp(ctx context.Context, key string) (status int, tier string) {
	response, err := c.send(ctx, http.MethodGet, "/rows/"+url.PathEscape(key))
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0, ""
	}
	return response.StatusCode, response.Header.Get(httpapi.TierHeader)
}

// call returns the body of a success.
func (c *client) call(ctx context.Context, method, path string) ([]byte, error) {
	response, err := c.send(ctx, method, path)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w; is doorlist serve running at --url?", failure.Err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	var problem httpapi.Problem
	switch {
	case json.Unmarshal(body, &problem) != nil || problem.Code == "":
		return nil, fmt.Errorf("the answer is %s, and not doorlist's: check --url", response.Status)
	case problem.Code == "unauthorized":
		return nil, errors.New("the token is missing or wrong: set DOORLIST_TOKEN or --token-file")
	case problem.Code == "admin_only":
		return nil, errors.New("that needs the admin token: set DOORLIST_ADMIN_TOKEN or --admin-token-file")
	}
	return nil, errors.New(problem.Message)
}

func (c *client) send(ctx context.Context, method, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.table+path, nil)
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.http.Do(request)
}
