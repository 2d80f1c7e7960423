-- Runs a script with only what Argo CD opens, and prints its result as JSON.
-- Standard input is a chunk that returns the script's text, `obj` and `actionParams`.
local script, obj, params = assert(loadstring(io.read("*a")))()

local function encode(value)
  if type(value) == "string" then
    local escaped = string.gsub(value, '[%c"\\]', function(c) return string.format("\\u%04x", string.byte(c)) end)
    return '"' .. escaped .. '"'
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  -- As in Argo CD, an empty table is a list.
  local is_list, parts = next(value) == nil or #value > 0, {}
  for key, item in (is_list and ipairs or pairs)(value) do
    table.insert(parts, is_list and encode(item) or encode(key) .. ":" .. encode(item))
  end
  return string.format(is_list and "[%s]" or "{%s}", table.concat(parts, ","))
end

local open = {obj = obj, actionParams = params, table = table, os = {time = os.time, date = os.date}}
for _, name in ipairs({
  "assert", "error", "ipairs", "next", "pairs", "pcall", "select", "tonumber", "tostring", "type", "unpack",
}) do
  open[name] = _G[name]
end
function open.require(name)
  return assert(name == "os" and open.os, "there is no such module")
end
-- Closes `text:sub()` too.
debug.setmetatable("", nil)

io.write(encode(setfenv(assert(loadstring(script, "script")), open)()))
