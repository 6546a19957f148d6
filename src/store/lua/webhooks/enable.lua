redis.call('SET', key('has-webhooks'), 1, 'EX', 7 * 24 * 3600)
