-- Uses no string or math library, so it needs no useOpenLibs.
local spec, status = obj.spec or {}, obj.status or {}
local plan = status.plan or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(kind, truth)
  return conditions[kind] ~= nil and conditions[kind].status == truth
end

local function headline(wait)
  local line = (plan.pending or "The plan") .. " " .. wait
  if plan.summary == nil then
    return line
  end
  local counts = {}
  for position, verb in ipairs({"add", "change", "destroy", "import", "move", "forget"}) do
    local count = plan.summary[verb] or 0
    if position <= 3 or count > 0 then
      table.insert(counts, count .. " to " .. verb)
    end
  end
  return line .. ": " .. table.concat(counts, ", ")
end

local function verdict()
  if spec.suspend then
    return "Suspended", {"spec.suspend is set, so nothing runs"}
  end
  local ready, seen, present = conditions.Ready, status.observedGeneration, obj.metadata.generation
  if ready == nil or (seen ~= nil and present ~= nil and seen < present) then
    return "Progressing", {"Waiting for the controller to see this spec"}
  end
  local reason, message = ready.reason, ready.message or ""
  if ready.status == "True" then
    return "Healthy", {message}
  elseif ready.status == "False" and reason ~= "DependencyNotReady" and reason ~= "ReplanRequested" then
    return "Degraded", {message}
  elseif reason == "ApplyWindowClosed" then
    return "Suspended", {headline("waits for an apply window"), message}
  elseif reason == "Frozen" then
    return "Suspended", {headline("waits for a thaw"), message}
  elseif reason ~= "TerraformPlannedWithChanges" then
    return "Progressing", {message}
  elseif spec.planOnly then
    -- Nothing will repair this drift.
    return is("Drifted", "True") and "Degraded" or "Suspended", {headline("is not applied under planOnly"), message}
  end
  return "Suspended", {headline(plan.hold and "is held for approval" or "waits for approval"), message}
end

local health, lines = verdict()
if is("Drifted", "True") then
  table.insert(lines, conditions.Drifted.message or "")
end
if is("Converged", "False") then
  table.insert(lines, conditions.Converged.message or "")
end
return {status = health, message = table.concat(lines, "\n")}
