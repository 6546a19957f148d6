-- The smallest write, which a replica refuses and a wait for one can cover.
redis.call('SET', key('probe'), 1, 'PX', 1000)
