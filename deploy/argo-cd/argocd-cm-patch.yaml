# Written from lua/ by `make manifests`. A patch for Kustomize, or for:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm-patch.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.infra.contrib.fluxcd.io_Terraform: |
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
  resource.customizations.actions.infra.contrib.fluxcd.io_Terraform: |
    discovery.lua: |
      -- The id of the plan that an approval would apply, if there is one.
      local function waiting_plan()
        local status = obj.status or {}
        for _, condition in ipairs(status.conditions or {}) do
          if condition.type == "Ready" and condition.reason == "TerraformPlannedWithChanges" and not obj.spec.planOnly then
            return (status.plan or {}).pending
          end
        end
        return nil
      end
      local is_suspended = obj.spec.suspend == true
      return {
        approve = {displayName = "Approve plan", disabled = waiting_plan() == nil, params = {{name = "plan"}}},
        replan = {displayName = "Plan again", disabled = is_suspended},
        suspend = {displayName = "Suspend", disabled = is_suspended},
        resume = {displayName = "Resume", disabled = not is_suspended},
      }
    definitions:
      - name: approve
        action.lua: |
          -- The id of the plan that an approval would apply, if there is one.
          local function waiting_plan()
            local status = obj.status or {}
            for _, condition in ipairs(status.conditions or {}) do
              if condition.type == "Ready" and condition.reason == "TerraformPlannedWithChanges" and not obj.spec.planOnly then
                return (status.plan or {}).pending
              end
            end
            return nil
          end
          -- `obj` is the live object, so only the person can say which plan they read.
          -- Argo CD runs an action even if it is disabled.
          local id, waiting = (actionParams or {}).plan, waiting_plan()
          if id == nil or id == "" then
            error("give the id of the plan that you read as the parameter plan (it needs Argo CD 3.1)", 0)
          elseif waiting == nil then
            error("no plan waits for approval", 0)
          elseif id ~= waiting then
            error(id .. " is not the whole id of the waiting plan: read that plan, and give its id", 0)
          end
          -- Not spec.approvePlan, which self-heal would set back to what Git says.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["furrow.dev/approve"] = id
          return obj
      - name: replan
        action.lua: |
          local os = require("os")
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["reconcile.fluxcd.io/requestedAt"] = os.date("!%Y-%m-%dT%XZ")
          return obj
      - name: suspend
        action.lua: |
          obj.spec.suspend = true
          return obj
      - name: resume
        action.lua: |
          obj.spec.suspend = nil
          return obj
