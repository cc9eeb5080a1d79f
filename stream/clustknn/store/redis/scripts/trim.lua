#!lua flags=allow-oom
local state, log = unpack(KEYS)
local position, first_kept, changes = unpack(ARGV)
local head, trimmed_to = unpack(redis.call('HMGET', state, 'head', 'trimmed_to'))
if (tonumber(trimmed_to) or 0) < tonumber(position) and tonumber(position) <= (tonumber(head) or 0) then
  redis.call('XTRIM', log, 'MINID', first_kept)
  redis.call('HSET', state, 'trimmed_to', position, 'trimmed_changes', changes)
end
