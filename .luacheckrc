-- Redis runs Lua 5.1. Beside its own globals, a script has what src/store/lua/runtime.lua defines.
std = 'lua51'
max_line_length = 120
read_globals = { 'redis', 'cjson', 'key', 'now', 'exists', 'get', 'pick', 'args' }

files['src/store/lua/runtime.lua'] = {
  new_read_globals = { 'redis', 'cjson', 'KEYS', 'ARGV' },
  -- The files that are joined to it use its locals, and fill `modules`.
  ignore = { '211', '221', '241' },
}
