#!lua
-- A build that has been overtaken writes nothing more, so it leaves nothing behind the winner's clean-up.
local meta, chunks = unpack(KEYS)
local charter_id, replacing, field, chunk = unpack(ARGV)
if not string.find(redis.call('HGET', meta, 'charter') or '', charter_id, 1, true) then return 0 end
if (redis.call('HGET', meta, 'snapshot_id') or '0') ~= replacing then return 0 end
redis.call('HSET', chunks, field, chunk)
return 1
