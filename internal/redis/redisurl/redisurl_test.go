package redisurl_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func roundTrip(t *testing.T, url string) {
	t.Helper()
	client, err := redisurl.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i := range 10 { // enough keys to reach each node of a Cluster
		if n, err := client.Incr(t.Context(), strconv.Itoa(i)).Result(); n != 1 {
			t.Fatalf("INCR = %d, %v", n, err)
		}
	}
}

func TestTLSAndACLUser(t *testing.T) {
	for _, flavor := range []testredis.RedisFlavor{testredis.Redis7, testredis.Valkey} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server, err := testredis.StartRedisTLS(t.Context(), flavor)
			testserver.Require(t, err)
			defer server.Close()
			url, err := server.AddUser(t.Context(), "app", "p@ss/w#rd")
			testserver.Require(t, err)
			testserver.Require(t, server.Admin.ACLSetUser(t.Context(), "default", "off").Err())
			roundTrip(t, url)
		})
	}
}

func TestSentinelGivesTheUserToTheDataNodes(t *testing.T) {
	t.Parallel()
	group, err := testredis.StartRedisSentinel(t.Context(), testredis.Redis7, "--user", "app", "on", ">secret", "~*", "+@all")
	testserver.Require(t, err)
	defer group.Close()
	primary, replica, err := group.Primary(t.Context())
	testserver.Require(t, err)
	primary.Kill()
	if promoted, _, err := group.Primary(t.Context()); promoted != replica || err != nil {
		t.Fatalf("the replica was not promoted: %v", err)
	}
	roundTrip(t, strings.Replace(group.URL(), "://", "://app:secret@", 1))
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster, err := testredis.StartRedisCluster(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	defer cluster.Close()
	roundTrip(t, cluster.URL())
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"localhost:6379":                                          "malformed",
		"redis://u:hunter2#x@localhost":                           "percent-encoded",
		"redis://u:12/hunter2@localhost":                          "percent-encoded",
		"http://u:hunter2@localhost":                              "scheme",
		"redis+ring://u:hunter2@localhost":                        "scheme",
		"redis://u:hunter2@localhost/x":                           "database number",
		"redis://localhost?password=hunter2":                      "unexpected option",
		"redis://u:hunter2@localhost?ca_file=ca.pem":              "TLS is off",
		"rediss://u:hunter2@localhost?ca_file=missing.pem":        "missing.pem",
		"rediss://u:hunter2@localhost?ca_file=redisurl.go":        "no PEM",
		"redis+sentinel://localhost?sentinel_password=hunter2":    "master_name",
		"redis+sentinel://localhost?sentinel_password=hunter2%zz": "percent-encode",
		"redis+cluster://u:hunter2@localhost/3":                   "only database 0",
		"redis+cluster://u:hunter2@localhost?read_only=true":      "replicas",
	} {
		_, err := redisurl.Open(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+redisurl.Redact(url), "hunter2") {
			t.Errorf("Open(%q) = %v, want %q and no password", url, err, want)
		}
	}
}
