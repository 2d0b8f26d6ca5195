# The tools of the Playwright MCP server (@playwright/mcp). Those that run scripts are left out, so
# they are hidden and denied. So is the argument `filename`, which would write a file.
tools:
  - name: browser_snapshot
    description: Describe the page, with a reference for each element that can be used as a target.
    input_schema:
      type: object
      properties:
        target: &target {type: string, description: An element's reference from the last snapshot.}
        depth: {type: integer}
    <<: &look {version: 1.0.0, effect: read}

  - <<: *look
    name: browser_find
    description: Look for text, or a regular expression, in the page.
    input_schema: {type: object, properties: {text: &text {type: string}, regex: *text}}

  - <<: *look
    name: browser_take_screenshot
    description: Take a picture of the page, or of one element.
    input_schema:
      type: object
      properties:
        target: *target
        element: &element {type: string, description: The element in plain words.}
        type: {enum: [png, jpeg]}
        scale: {enum: [css, device]}
        fullPage: {type: boolean}

  - <<: *look
    name: browser_console_messages
    description: Show the page's console messages, down to a level.
    input_schema: {type: object, required: [level], properties: {level: {enum: [error, warning, info, debug]}}}

  - <<: *look
    name: browser_network_requests
    description: List the requests that the page has made.
    input_schema: {type: object, properties: {static: {type: boolean}, filter: *text}}

  - <<: *look
    name: browser_wait_for
    description: Wait some seconds, or until a text comes or goes.
    input_schema: {type: object, properties: {time: {type: number}, text: *text, textGone: *text}}

  - name: browser_navigate
    description: Open an address.
    input_schema: {type: object, required: [url], properties: {url: *text}}
    <<: &act {version: 1.0.0, effect: external}

  - <<: *act
    name: browser_navigate_back
    description: Go back one page.
    input_schema: &nothing {type: object, properties: {}}

  - <<: *act
    name: browser_tabs
    description: List, open, close or select tabs.
    input_schema:
      type: object
      required: [action]
      properties: {action: {enum: [list, new, close, select]}, index: {type: integer}, url: *text}

  - <<: *act
    name: browser_click
    description: Click an element.
    input_schema: {type: object, required: [target], properties: {target: *target, element: *element, doubleClick: {type: boolean}}}

  - <<: *act
    name: browser_hover
    description: Move the pointer over an element.
    input_schema: {type: object, required: [target], properties: {target: *target, element: *element}}

  - <<: *act
    name: browser_type
    description: Type into a field. With submit, press Enter afterwards.
    sensitive: [text]
    input_schema:
      type: object
      required: [target, text]
      properties: {target: *target, element: *element, text: *text, submit: {type: boolean}, slowly: {type: boolean}}

  - <<: *act
    name: browser_fill_form
    description: Fill in several fields.
    sensitive: [/fields/*/value]
    input_schema:
      type: object
      required: [fields]
      properties:
        fields:
          type: array
          items:
            type: object
            required: [target, name, type, value]
            properties:
              target: *target
              element: *element
              name: *text
              type: {enum: [textbox, checkbox, radio, combobox, slider]}
              value: *text

  - <<: *act
    name: browser_select_option
    description: Choose from a drop-down list.
    input_schema:
      type: object
      required: [target, values]
      properties: {target: *target, element: *element, values: {type: array, items: *text}}

  - <<: *act
    name: browser_press_key
    description: Press a key, such as Enter or ArrowDown.
    input_schema: {type: object, required: [key], properties: {key: *text}}

  - <<: *act
    name: browser_handle_dialog
    description: Accept or dismiss the page's dialog.
    input_schema: {type: object, required: [accept], properties: {accept: {type: boolean}, promptText: *text}}

  - <<: *act
    name: browser_resize
    description: Set the window's size.
    input_schema: {type: object, required: [width, height], properties: {width: {type: integer}, height: {type: integer}}}

  - <<: *act
    name: browser_close
    description: Close the page.
    input_schema: *nothing

  - <<: *act
    name: browser_file_upload
    description: Give files, by absolute path, to the page's open file chooser.
    risk: high
    paths: [paths]
    input_schema: {type: object, properties: {paths: {type: array, items: {type: string, pattern: ^/}}}}
