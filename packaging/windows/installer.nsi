; For one user, without administrator rights. The folder is fixed, since an upgrade or removal deletes all of it.
!if /FileExists "${NSISDIR}/Stubs/zlib-amd64-unicode"
    Target amd64-unicode
!else
    Unicode true
!endif
Name "petgui @VERSION@"
OutFile "@OUTPUT@"
InstallDir "$LOCALAPPDATA\Programs\petgui"
RequestExecutionLevel user
ManifestDPIAware true

!include MUI2.nsh
!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\petgui"
!define MUI_ICON "petgui\petgui.ico"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

Section
    StrCpy $INSTDIR "$LOCALAPPDATA\Programs\petgui"
    RMDir /r "$INSTDIR"
    SetOutPath "$INSTDIR"
    File /r "petgui\*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    SetOutPath "$DOCUMENTS"
    CreateShortcut "$SMPROGRAMS\petgui.lnk" "$INSTDIR\pythonw.exe" "-I -m petgui" "$INSTDIR\petgui.ico"
    WriteRegStr HKCU "${KEY}" DisplayName petgui
    WriteRegStr HKCU "${KEY}" DisplayVersion "@VERSION@"
    WriteRegStr HKCU "${KEY}" DisplayIcon "$INSTDIR\petgui.ico"
    WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
SectionEnd

Section Uninstall
    Delete "$SMPROGRAMS\petgui.lnk"
    DeleteRegKey HKCU "${KEY}"
    RMDir /r "$LOCALAPPDATA\Programs\petgui"
SectionEnd
