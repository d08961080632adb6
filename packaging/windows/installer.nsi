; A per-user installer, which needs no administrator. Run as: makensis -DVERSION=1.2.3 installer.nsi
Unicode true
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma

!define PROJECT_ROOT "..\.."
!define CLASSES_KEY "Software\Classes"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\RegDesk"
!define MUI_ICON "${PROJECT_ROOT}\build\work\regdesk\regdesk.ico"
!define MUI_UNICON "${MUI_ICON}"
!define MUI_FINISHPAGE_RUN "$INSTDIR\RegDesk.exe"

Name "RegDesk"
BrandingText "RegDesk ${VERSION}"
OutFile "${PROJECT_ROOT}\dist\RegDesk-${VERSION}-windows-setup.exe"
InstallDir "$LOCALAPPDATA\Programs\RegDesk"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" "InstallLocation"

!include LogicLib.nsh
!include MUI2.nsh
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Delete only the installed files, because $INSTDIR may also contain user files.
!macro RemoveProgram
  ${If} ${FileExists} "$INSTDIR\RegDesk.exe"
    ClearErrors
    Delete "$INSTDIR\regdesk.com"
    ${IfNot} ${Errors}
      Delete "$INSTDIR\RegDesk.exe"
    ${EndIf}
    ${If} ${Errors}
      MessageBox MB_ICONSTOP "RegDesk is running. Close it, and then run this again." /SD IDOK
      Abort
    ${EndIf}
    RMDir /r "$INSTDIR\_internal"
  ${EndIf}
!macroend

!macro RegisterFileType prog_id description
  WriteRegStr HKCU "${CLASSES_KEY}\${prog_id}" "" "${description}"
  WriteRegStr HKCU "${CLASSES_KEY}\${prog_id}\DefaultIcon" "" "$INSTDIR\RegDesk.exe,0"
  WriteRegStr HKCU "${CLASSES_KEY}\${prog_id}\shell\open\command" "" '"$INSTDIR\RegDesk.exe" "%1"'
!macroend

!macro RefreshExplorer
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)" ; SHCNE_ASSOCCHANGED
!macroend

Section
  !insertmacro RemoveProgram ; libraries of a previous version must not be mixed with the new ones
  SetOutPath "$INSTDIR"
  File /r "${PROJECT_ROOT}\build\frozen\RegDesk\*"
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  CreateShortcut /NoWorkingDir "$SMPROGRAMS\RegDesk.lnk" "$INSTDIR\RegDesk.exe"

  !insertmacro RegisterFileType RegDesk.Project "RegDesk project"
  WriteRegStr HKCU "${CLASSES_KEY}\.regdesk" "" "RegDesk.Project"
  ; Add RegDesk to "Open with" for tables, without changing their default application.
  !insertmacro RegisterFileType RegDesk.Table "Table"
  WriteRegStr HKCU "${CLASSES_KEY}\.csv\OpenWithProgids" "RegDesk.Table" ""
  WriteRegStr HKCU "${CLASSES_KEY}\.xlsx\OpenWithProgids" "RegDesk.Table" ""
  !insertmacro RefreshExplorer

  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayName" "RegDesk"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayIcon" "$INSTDIR\RegDesk.exe"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "UninstallString" '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${UNINSTALL_KEY}" "QuietUninstallString" '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoModify" 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoRepair" 1
SectionEnd

Section "Uninstall"
  !insertmacro RemoveProgram
  Delete "$INSTDIR\Uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\RegDesk.lnk"
  DeleteRegKey HKCU "${CLASSES_KEY}\.regdesk"
  DeleteRegKey HKCU "${CLASSES_KEY}\RegDesk.Project"
  DeleteRegKey HKCU "${CLASSES_KEY}\RegDesk.Table"
  DeleteRegValue HKCU "${CLASSES_KEY}\.csv\OpenWithProgids" "RegDesk.Table"
  DeleteRegValue HKCU "${CLASSES_KEY}\.xlsx\OpenWithProgids" "RegDesk.Table"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
  !insertmacro RefreshExplorer
SectionEnd
