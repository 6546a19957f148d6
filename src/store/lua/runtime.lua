-- Opens every script. What it defines is all that the other files may use without a `require`.
local modules, loaded, args, clock = {}, {}, nil, nil

-- Redis keeps nothing between scripts, and most calls use few of their libraries, so each is built at its first use.
local function build(library)
  local built = library.build()
  setmetatable(library, { __index = built, __newindex = built })
  return built
end
local unbuilt = {
  __index = function(library, name) return build(library)[name] end,
  __newindex = function(library, name, value) build(library)[name] = value end,
}

local function require(name)
  loaded[name] = loaded[name] or setmetatable({ build = modules[name] }, unbuilt)
  return loaded[name]
end

-- `keys.ts` lists the names.
local function key(name, id)
  return id and KEYS[1] .. name .. ':' .. id or KEYS[1] .. name
end

-- Redis's clock, in milliseconds. It stands still for the length of a script.
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

local function exists(name)
  return redis.call('EXISTS', name) == 1
end

-- Fields of a hash, as several values. One that is missing is false.
local function get(hash, ...)
  return unpack(redis.call('HMGET', hash, ...))
end

-- Fields of a hash, by name.
local function pick(hash, names)
  local picked = {}
  for i, value in ipairs(redis.call('HMGET', hash, unpack(names))) do picked[names[i]] = value or nil end
  return picked
end

-- Sets `args` from ARGV, where `call.ts` has put them from the place `at` on, and gives the place after them.
local function readArguments(declared, at)
  args = {}
  for i = 1, #declared, 2 do
    local name, kind, text = declared[i], declared[i + 1], ARGV[at]
    at = at + 1
    if kind == 'list' then
      args[name], at = { unpack(ARGV, at, at + text - 1) }, at + text
    elseif kind == 'text' then args[name] = text
    elseif text == '' then args[name] = nil
    elseif kind == 'json' then args[name] = cjson.decode(text)
    else args[name] = kind == 'number' and tonumber(text) or kind == 'flag' or text end
  end
  return at
end

-- Adds the lines that led to an error. Redis has no debug library, but `error` gives the line of any caller.
local function withLine(fault)
  local message = (type(fault) == 'table' and fault.err or fault) .. ' script: on '
  for level = 3, 6 do message = message .. select(2, pcall(error, '', level)) end
  return message
end

-- A table with named fields goes back as a map.
local function asReply(result)
  return type(result) == 'table' and type(next(result)) == 'string' and { map = result } or result or false
end

-- ARGV holds the arguments of one call or of several, and one call's error is its own.
local function runEach(main, declared)
  local replies, at = {}, 1
  repeat
    at = readArguments(declared, at)
    local worked, result = xpcall(main, withLine)
    replies[#replies + 1] = not worked and redis.error_reply(result) or asReply(result)
  until not ARGV[at]
  return replies
end
