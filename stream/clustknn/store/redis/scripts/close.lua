#!lua flags=allow-oom
-- A script only so that it also works on a full Redis, which a reset may be meant to relieve.
redis.call('HSET', KEYS[1], 'charter', ARGV[1])
