package redisfeed

import "github.com/redis/go-redis/v9"

// Each script takes the keys of the state and of the stream.

// announceScript takes the stream's length, then five strings an announcement.
const announceScript = `
local state, stream = KEYS[1], KEYS[2]
for i = 2, #ARGV, 5 do
	local op, id, name, filter, body = unpack(ARGV, i, i + 4)
	local expiry = op == 'expire' or op == 'rescan'
	if not expiry or redis.call('HEXISTS', state, 'w:' .. id) == 1 then
		local seq = string.format('%d', redis.call('HINCRBY', state, 'seq', 1))
		if seq == '1' then redis.call('DEL', stream) end
		if op == 'begin' then redis.call('HSET', state, 'w:' .. id, body)
		else redis.call('HDEL', state, 'w:' .. id) end
		if op == 'rescan' then redis.call('HSET', state, 's:' .. name, seq) end
		if not expiry and filter ~= (redis.call('HGET', state, 'f:' .. name) or '') then
			redis.call('HSET', state, 'f:' .. name, filter, 's:' .. name, seq)
		end
		redis.call('XADD', stream, 'MAXLEN', '~', ARGV[1], seq .. '-0', 'op', op, 'id', id, 'body', body)
	end
end
return {}`

// headerScript begins a reply with the node's state and the feed's, at one instant.
const headerScript = `
local state = redis.call('HMGET', KEYS[1], 'era', 'node', 'seq')
local reply = {redis.call('INFO', 'replication'), state[1] or '', state[2] or '', state[3] or '0'}
local function put(text) reply[#reply + 1] = text or '' end`

const readScript = headerScript + `
for _, entry in ipairs(redis.call('XRANGE', KEYS[2], ARGV[1], '+', 'COUNT', ARGV[2])) do
	put(entry[1]) put(entry[2][2]) put(entry[2][4]) put(entry[2][6])
end
return reply`

const snapshotScript = headerScript + `
for _, text in ipairs(redis.call('HGETALL', KEYS[1])) do put(text) end
return reply`

// restartScript begins an era, unless another process just has. The write that
// stands for the forgotten ones has the era's name as its ID.
const restartScript = `
if (redis.call('HGET', KEYS[1], 'era') or '') == ARGV[1] then
	redis.call('HSET', KEYS[1], 'era', ARGV[2], 'node', ARGV[3], 'w:' .. ARGV[2], ARGV[4])
	redis.call('DEL', KEYS[2])
end
return {}`

type scripts struct{ announce, read, snapshot, restart *redis.Script }

func newScripts() scripts {
	return scripts{
		announce: redis.NewScript(announceScript),
		read:     redis.NewScript(readScript),
		snapshot: redis.NewScript(snapshotScript),
		restart:  redis.NewScript(restartScript),
	}
}
