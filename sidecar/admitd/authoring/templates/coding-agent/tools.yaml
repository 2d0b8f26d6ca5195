# The built-in tools of Claude Code, Gemini CLI and Codex. Their names are the aliases.
# A tool that is not here is denied. Schemas are open, because hosts add arguments between releases.
tools:
  - name: read_file
    aliases: [Read, view_image]
    description: Read a file.
    effect: read
    paths: [file_path, path, absolute_path]
    input_schema:
      type: object
      anyOf: [{required: [file_path]}, {required: [path]}, {required: [absolute_path]}]
      properties: {file_path: {type: string}, path: {type: string}, absolute_path: {type: string}}
    <<: &tool
      version: 1.0.0
      closed: false
      timeout_seconds: 3600
      facts_schema:  # `admitd hook` states these
        type: object
        properties:
          workspace: {type: string}
          real_paths: {type: array, items: {type: string}}

  - <<: *tool
    name: search_files
    aliases: [Glob, Grep, LS, LSP, glob, grep_search, search_file_content, list_directory, read_many_files]
    description: List files, or look for text in them.
    effect: read
    paths: [path, dir_path, filePath, include, glob, include_pattern]
    input_schema:
      type: object
      properties: {path: {}, dir_path: {}, filePath: {}, include: {}, glob: {}, include_pattern: {}}

  - <<: *tool
    name: write_file
    aliases: [Write, Edit, MultiEdit, NotebookEdit, replace]
    description: Create or change a file.
    effect: write
    paths: [file_path, notebook_path]
    input_schema:
      type: object
      anyOf: [{required: [file_path]}, {required: [notebook_path]}]
      properties: {file_path: {type: string}, notebook_path: {type: string}}

  - <<: *tool
    name: apply_patch
    description: Create, change, move or delete the files that a patch names.
    effect: write
    paths: [path]  # the files inside the patch reach the rules as facts.real_paths
    input_schema: &command
      type: object
      required: [command]
      properties: {command: {type: string}, path: {type: string}}

  - <<: *tool
    name: shell
    aliases: [Bash, Monitor, run_shell_command]
    description: Run a shell command.
    effect: execute
    paths: [dir_path]
    input_schema:
      <<: *command
      properties: {command: {type: string}, dir_path: {}, dangerouslyDisableSandbox: {}}

  - <<: *tool
    name: web_fetch
    aliases: [WebFetch]
    description: Fetch a web page.
    effect: external
    input_schema: {type: object, properties: {url: {type: string}, prompt: {type: string}}}

  - <<: *tool
    name: web_search
    aliases: [WebSearch, google_web_search]
    description: Search the web.
    effect: read
    input_schema: {type: object}

  - <<: *tool
    name: enter_worktree
    aliases: [EnterWorktree]
    description: Make a git worktree, or move into one.
    effect: write
    paths: [path]
    input_schema: {type: object, properties: {path: {type: string}}}

  - <<: *tool
    name: exit_worktree
    aliases: [ExitWorktree]
    description: Leave a git worktree, and keep or remove it.
    effect: write
    input_schema: {type: object, properties: {discard_changes: {type: boolean}}}

  - <<: *tool
    name: organize
    description: Plan, ask the user, load a skill, or direct sub-agents, whose own calls are checked too.
    effect: read
    input_schema: {type: object}
    aliases: [
      Agent, AskUserQuestion, BashOutput, CronDelete, CronList, EnterPlanMode, ExitPlanMode, KillShell,
      ListAgents, ListMcpResourcesTool, ReadNotifications, ReportFindings, ScheduleWakeup, SendMessage,
      Skill, StructuredOutput, Task, TaskCreate, TaskGet, TaskList, TaskOutput, TaskStop, TaskUpdate,
      TodoWrite, ToolSearch,
      activate_skill, ask_user, complete_task, enter_plan_mode, exit_plan_mode, get_internal_docs,
      invoke_agent, list_background_processes, read_background_output, tracker_add_dependency,
      tracker_create_task, tracker_get_task, tracker_list_tasks, tracker_update_task,
      tracker_visualize, update_topic, write_todos,
      close_agent, create_goal, followup_task, get_goal, interrupt_agent, list_agent_models,
      list_agents, list_mcp_resource_templates, list_mcp_resources, request_user_input, resume_agent,
      send_input, send_message, spawn_agent, tool_search, update_goal, update_plan, wait_agent]

  - <<: *tool
    name: reach_out
    description: Publish, schedule or remember something, or reach what these rules cannot judge.
    effect: external
    input_schema: {type: object}
    aliases: [
      Artifact, CronCreate, PushNotification, ReadMcpResourceDirTool, ReadMcpResourceTool,
      RemoteTrigger, Workflow, read_mcp_resource, request_permissions, save_memory]
