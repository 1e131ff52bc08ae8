-- Reads entries, and takes a lease on those that are missing.
--
-- KEYS: records, markers, then the entries.
-- ARGV: guard, its first unused lease, a lease's life in ms, then marker slots.
-- Returns nothing if the guard is not admitted. Otherwise the version that it
-- has come to, then for each entry a kind with the ms left, and data. Kinds:
-- v a value, m a marker, l a lease granted, whose token is the data, w another
-- holds the lease, n none of these.
local found = redis.call('HMGET', KEYS[1], 'generation', ARGV[1])
local generation = found[1]
local version = generation and found[2] and string.match(found[2], '^(%d+) %d+ %d+ %-$')
if not version then
  return {}
end
local value, lease = 'v' .. generation, 'l' .. generation
local time

local function read(key, slot, offered)
  local entry = redis.pcall('GET', key)
  local kind = type(entry) == 'string' and string.sub(entry, 1, #value)
  if kind == value then
    return string.format('v%d', redis.call('PTTL', key)), string.sub(entry, #value + 1)
  end
  local mine = string.format('%s%s%d:', lease, ARGV[1], offered)
  if kind == lease then
    if string.sub(entry, 1, #mine) == mine then -- the client has sent this request again
      return 'l', entry
    end
    return 'w', ''
  end

  time = time or redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local markerGeneration, expires, name = string.match(redis.call('HGET', KEYS[2], slot) or '', '^(%S+) (%d+) (%S+)$')
  if markerGeneration == generation and name == string.match(key, '[^:]*$') and tonumber(expires) > now then
    return string.format('m%d', expires - now), ''
  end
  -- With the clock in the token, a late copy of this request cannot bring back
  -- a lease that a removal has ended.
  local token = mine .. time[1] .. '.' .. time[2]
  if redis.pcall('SET', key, token, 'PX', ARGV[3]).err then -- memory is full, and reads go on
    return 'n', ''
  end
  return 'l', token
end

local reply = {version}
for i = 3, #KEYS do
  local n = #reply
  reply[n + 1], reply[n + 2] = read(KEYS[i], ARGV[i + 1], ARGV[2] + i - 3)
end
return reply
