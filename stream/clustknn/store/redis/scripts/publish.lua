#!lua flags=allow-oom
-- Point at a new snapshot, and delete every chunk that is not its own.
local meta, chunks = unpack(KEYS)
local charter_id, replacing, id, info, count = unpack(ARGV)
if not string.find(redis.call('HGET', meta, 'charter') or '', charter_id, 1, true) then return 0 end
if (redis.call('HGET', meta, 'snapshot_id') or '0') ~= replacing then return 0 end
for n = 0, count - 1 do
  if redis.call('HEXISTS', chunks, id .. ':' .. n) == 0 then return 0 end
end

for _, field in ipairs(redis.call('HKEYS', chunks)) do
  if string.sub(field, 1, #id + 1) ~= id .. ':' then redis.call('HDEL', chunks, field) end
end
redis.call('HSET', chunks, id .. ':count', count)
redis.call('HSET', meta, 'snapshot_id', id, 'snapshot', info)
return 1
