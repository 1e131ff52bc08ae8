package resp

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The versions of Redis and RedisBloom whose replies are followed. Clients read
// them to choose what to send.
const (
	redisVersion = "7.0.0"
	bloomVersion = 80800
)

func (c *conn) info(args []string) {
	everything := len(args) == 1 || slices.ContainsFunc(args[1:], func(arg string) bool {
		return is(arg, "all") || is(arg, "default") || is(arg, "everything")
	})
	var parts []string
	for _, section := range c.infoSections() {
		if everything || slices.ContainsFunc(args[1:], func(arg string) bool { return is(arg, section[0]) }) {
			parts = append(parts, "# "+strings.Join(section, "\r\n")+"\r\n")
		}
	}
	c.reply.Verbatim(strings.Join(parts, "\r\n"))
}

// infoSections returns each section as its title and its lines.
func (c *conn) infoSections() [][]string {
	s, status := c.server, c.view().Status()
	saving := "ok"
	if status.Failure != nil {
		saving = "err"
	}
	tables := []string{"Tables"}
	for i, table := range s.config.Tables.All() {
		stats := table.Guard.Stats()
		tables = append(tables, fmt.Sprintf("table%d:name=%s,state=%s,keys=%d", i, table.Name, stats.State, stats.Filter.Keys))
	}
	keyspace := []string{"Keyspace"}
	if keys := c.view().Len(); keys > 0 {
		keyspace = append(keyspace, fmt.Sprintf("db0:keys=%d,expires=%d,avg_ttl=0", keys, c.view().Expiring()))
	}
	return [][]string{
		{
			"Server", "server_name:doorlist", "doorlist_version:" + cmp.Or(s.config.Version, "unknown"),
			"redis_version:" + redisVersion, "redis_mode:standalone", fmt.Sprint("process_id:", os.Getpid()),
			fmt.Sprintf("uptime_in_seconds:%d", time.Since(s.started)/time.Second),
		},
		{"Clients", fmt.Sprint("connected_clients:", s.connections()), fmt.Sprint("maxclients:", s.limits.connections)},
		{"Memory", fmt.Sprint("used_memory:", status.Memory), fmt.Sprint("maxmemory:", status.MaxMemory), "maxmemory_policy:noeviction"},
		{"Persistence", "loading:0", "aof_enabled:1", "aof_last_write_status:" + saving},
		// As in Redis, the id changes at each start: a crash may have lost the last adds.
		{"Replication", "role:master", "connected_slaves:0", fmt.Sprintf("master_replid:%040x", s.started.UnixNano())},
		append([]string{"CPU"}, cpuInfo()...),
		{"Modules", fmt.Sprintf("module:name=bf,ver=%d,api=1,filters=0,usedby=[],using=[],options=[]", bloomVersion)},
		{"Cluster", "cluster_enabled:0"},
		tables,
		keyspace,
	}
}

func (c *conn) moduleList([]string) {
	c.reply.Array(1)
	c.reply.Map(4)
	c.textField("name", "bf")
	c.intField("ver", bloomVersion)
	c.textField("path", "doorlist")
	c.reply.Text("args")
	c.reply.Array(0)
}

func (c *conn) cluster([]string) { c.reply.Error("ERR This instance has cluster support disabled") }

// configGet gives the settings that tools ask about, under Redis's names.
func (c *conn) configGet(args []string) {
	if !c.patternFits(strings.Join(args[2:], "")) { // they are matched with the store locked
		return
	}
	status, fsync := c.view().Status(), "always"
	if status.SyncEverySecond {
		fsync = "everysec"
	}
	settings := slices.DeleteFunc([][2]string{
		{"appendonly", "yes"},
		{"appendfsync", fsync},
		{"save", ""},
		{"databases", "1"},
		{"maxclients", strconv.Itoa(c.server.limits.connections)},
		{"maxmemory", strconv.FormatUint(status.MaxMemory, 10)},
		{"maxmemory-policy", "noeviction"},
	}, func(setting [2]string) bool {
		return !slices.ContainsFunc(args[2:], func(pattern string) bool { return matchGlob(strings.ToLower(pattern), setting[0]) })
	})
	c.reply.Map(len(settings))
	for _, setting := range settings {
		c.textField(setting[0], setting[1])
	}
}
