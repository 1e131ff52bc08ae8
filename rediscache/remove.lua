-- Removes changed keys, and records how far this guard has come.
--
-- KEYS: records, markers, then the entries to remove.
-- ARGV: guard, the serial of its last acknowledged request, that of this one, the
--       version it comes to, "all" or "some", a nonce, the tickets it admits,
--       its fleet's stream or 0, the count that it comes to there, the count that
--       it relies on others to have come to, then marker slots.
-- Returns "admitted", the count that it found and the tickets of newcomers, or "joining".
--
-- A record is "version serial heartbeat ticket", with the ticket "-" once admitted.
-- A stream's has a count for its version, and looks like a guard's so that earlier
-- releases keep it. It goes back with the entries whenever Redis does.
local me, acknowledged, sent, through = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local stream, count, reliesOn = 'stream:' .. ARGV[8], tonumber(ARGV[9]), tonumber(ARGV[10])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- The clock makes it differ even if the client sends the request twice.
local unique = string.sub(redis.sha1hex(ARGV[6] .. time[1] .. time[2]), 1, 12)

-- Removals come first: they work when memory is full, and must precede the record.
if #KEYS > 2 then
  redis.call('UNLINK', unpack(KEYS, 3))
  redis.call('HDEL', KEYS[2], unpack(ARGV, 11))
end

local generation, mine, admitter
local newcomers, removed = {}, 0
local fields = redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local version, serial, beat, ticket = string.match(fields[i + 1], '^(%d+) (%d+) (%d+) (%S+)$')
  if fields[i] == 'generation' then
    generation = fields[i + 1]
  elseif fields[i] == me and version then
    mine = {version = tonumber(version), serial = tonumber(serial), ticket = ticket}
  elseif fields[i] == stream and version then
    removed = tonumber(version)
  elseif not version or math.abs(now - beat) > 600000 then
    redis.call('HDEL', KEYS[1], fields[i])
  elseif math.abs(now - beat) < 1000 and not string.find(fields[i], '^stream:') then
    if ticket == '-' then
      admitter = true
    else
      newcomers[ticket] = {guard = fields[i], record = table.concat({version, serial, beat, '-'}, ' ')}
    end
  end
end

mine = mine or {version = 0, serial = 0, ticket = unique}
local gap = acknowledged > mine.serial or reliesOn > removed
if not generation or gap or ARGV[5] == 'all' or (mine.ticket ~= '-' and not admitter) then
  redis.call('HSET', KEYS[1], 'generation', unique)
  mine.ticket = '-'
end
redis.call('HSET', KEYS[1], me, string.format('%d %d %d %s', math.max(mine.version, through), math.max(mine.serial, sent), now, mine.ticket))
redis.call('EXPIRE', KEYS[1], 3600)
if mine.ticket ~= '-' then
  return {'joining'}
end

-- Only now, since admission is what covers the changes from before the guard's first.
if count > removed then
  redis.call('HSET', KEYS[1], stream, string.format('%d 0 %d -', count, now))
end

for ticket in string.gmatch(ARGV[7], '%S+') do
  if newcomers[ticket] then
    redis.call('HSET', KEYS[1], newcomers[ticket].guard, newcomers[ticket].record)
    newcomers[ticket] = nil
  end
end
local reply = {'admitted', string.format('%d', removed)}
for ticket in pairs(newcomers) do
  reply[#reply + 1] = ticket
end
return reply
